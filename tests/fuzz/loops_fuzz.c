/* Any bytes as a function's machine code, for each processor, and as the loops that a page carries.
 */
#include "symbols/loops/find.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_no_library(const char *path) {
    return false;
}

/* What was found must read back whole. */
static void find_and_carry(const char *arch, struct span bytes) {
    struct function_code code = {.machine = {.address = 0x1000, .bytes = bytes},
                                 .names = names_new()};
    code.arch = intern(&code.names->strings, arch);
    AUTO(function_loops_free)
    struct function_loops found = function_loops_find(&code, is_no_library);
    AUTO(buffer_free) struct buffer encoded = {0};
    function_loops_encode(&found, &encoded);
    AUTO(function_loops_free)
    struct function_loops read = function_loops_decode(buffer_span(&encoded));
    if (read.loops.len != found.loops.len || read.stretches.len != found.stretches.len)
        abort();
    names_free(code.names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"x86_64", "x86", "aarch64", "armv7"};
    struct span bytes = {data, size};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        find_and_carry(names[i], bytes);
    AUTO(function_loops_free) struct function_loops read = function_loops_decode(bytes);
    for (uint64_t offset = 0; offset < 256; offset++)
        if (function_loop_at(&read, offset) > read.loops.len)
            abort();
    return 0;
}
