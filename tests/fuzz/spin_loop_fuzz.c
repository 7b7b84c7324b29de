/* Any bytes as machine code, judged at each offset and for each processor. */
#include "symbols/code/spin_loop.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"x86_64", "x86", "aarch64", "armv7"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        for (uint64_t offset = 0; offset <= size + 4 && offset < 256; offset++)
            spin_kind_at(arch_by_name(names[i]), (struct span){data, size}, offset);
    return 0;
}
