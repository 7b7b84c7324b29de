#include "planted.h"

#include <array>
#include <memory>
#include <string>
#include <vector>

CASE(rebuilt_string) {
    std::string page;
    for (int i = 0; i < 4000; i++) {
        if (mended)
            page += "<td>cell</td>";
        else
            page = page + "<td>cell</td>"; // fault: rebuilt_string copying
    }
    return digest(page.data(), page.size());
}

CASE(parsed_by_failure) {
    unsigned long sum = 0;
    for (int i = 0; i < 2000; i++) try {
        std::string field = i % 2 ? "n/a" : "1234";
        if (!mended || field[0] <= '9')
            sum += std::stoi(field); // fault: parsed_by_failure exceptions
    } catch (const std::exception &) {
    }
    return sum;
}

CASE(shared_points) {
    using point = std::array<int, 2>;
    unsigned long sum = 0;
    for (int i = 0; i < 100000; i++) {
        point local = {i, -i};
        auto owned = mended ? nullptr : std::make_shared<point>(local); // fault: shared_points allocation-churn
        sum += digest(mended ? &local : owned.get(), sizeof local);
    }
    return sum;
}

int main(int argc, char **argv) {
    const planted cases[] = {{"rebuilt_string", rebuilt_string},
        {"parsed_by_failure", parsed_by_failure}, {"shared_points", shared_points}, {}};
    return run_case(cases, argc, argv);
}
