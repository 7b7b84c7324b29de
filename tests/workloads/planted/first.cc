#include "planted.h"

#include <algorithm>
#include <fstream>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

using std::string, std::vector;

__attribute__((noinline)) static unsigned long first_of(const vector<string> &rows) {
    return digest(rows[0].data(), 40);
}

CASE(by_value) {
    static const vector<string> rows(100, string(40, 'x'));
    unsigned long sum = 0;
    for (int i = 0; i < 500; i++)
        sum += mended ? first_of(rows) : first_of(vector<string>(rows)); // fault: by_value copying
    return sum;
}

CASE(growing_vector) {
    unsigned long sum = 0;
    vector<int> kept;
    for (int i = 0; i < 5000; i++) {
        vector<int> fresh, &values = mended ? kept : fresh;
        values.clear();
        for (int j = 0; j < 20; j++)
            values.push_back(i ^ j); // fault: growing_vector allocation-churn
        sum += digest(values.data(), 20);
    }
    return sum;
}

__attribute__((noinline)) static int checked(int value, bool mended) {
    if (value % 3 == 0 && !mended)
        throw std::invalid_argument("bad value"); // fault: thrown exceptions
    return value % 3 ? value : -1;
}

CASE(thrown) {
    unsigned long sum = 0;
    for (int i = 0; i < 3000; i++) try {
        sum += digest(&i, sizeof i) + checked(i, mended);
    } catch (const std::exception &) {
        sum--;
    }
    return sum;
}

CASE(flushed_lines) {
    static std::ofstream log("/dev/null");
    for (int i = 0; i < 5000; i++)
        mended ? log << "step\n" : log << "step" << std::endl; // fault: flushed_lines small-system-calls
    return log.good();
}

CASE(searched_vector) {
    vector<int> ids(4000);
    std::iota(ids.begin(), ids.end(), 0);
    unsigned long sum = 0;
    for (int id = 0; id < 4000; id++) {
        auto at = mended ? std::lower_bound(ids.begin(), ids.end(), id)
                         : std::find(ids.begin(), ids.end(), id); // fault: searched_vector linear-search
        sum += digest(&*at, sizeof id);
    }
    return sum;
}

int main(int argc, char **argv) {
    const planted cases[] = {{"by_value", by_value}, {"growing_vector", growing_vector},
        {"thrown", thrown}, {"flushed_lines", flushed_lines},
        {"searched_vector", searched_vector}, {}};
    return run_case(cases, argc, argv);
}
