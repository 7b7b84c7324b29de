/* Folded stacks. */
#include "import/text/folded.h"
#include "imported.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_text_import((struct span){data, size}, folded_convert);
    return 0;
}
