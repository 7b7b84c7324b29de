#include "analysis/findings/runtime_code.h"

#include "base/text.h"

bool source_is_of_runtime(const char *path) {
    return text_is_listed(path, "*/include/c++/* */rustc/*");
}
