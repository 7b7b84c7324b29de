// Without optimisation, its time is in functions whose names have thousands of characters.
#include <map>
#include <string>
#include <vector>

using Row = std::map<std::string, std::vector<std::string>>;
using Table = std::map<std::string, Row>;

int main() {
    std::map<std::string, Table> tables;
    for (int i = 0; i < 40000; i++)
        tables[std::to_string(i % 997)][std::to_string(i % 13)][std::to_string(i % 7)].push_back("x");
    return tables.empty();
}
