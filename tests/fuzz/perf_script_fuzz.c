/* The text of perf script. */
#include "import/text/perf_script.h"
#include "imported.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_text_import((struct span){data, size}, perf_script_convert);
    return 0;
}
