/* A symbol, in each scheme of mangling. */
#include "base/vec.h"
#include "symbols/names/demangle.h"
#include "symbols/names/language_names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static bool (*const schemes[])(struct buffer *, const char *) = {
        name_add_ada, name_add_pascal, name_add_ocaml, name_add_haskell};
    AUTO(buffer_free) struct buffer input = {0}, out = {0};
    buffer_add(&input, data, size);
    const char *symbol = buffer_string(&input);
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
        out.len = 0;
        if ((!schemes[i](&out, symbol) && out.len) || strlen(buffer_string(&out)) != out.len)
            abort();
    }
    out.len = 0;
    name_add_demangled(&out, symbol);
    if (out.len > NAME_LIMIT || name_original_length(symbol) > size ||
        (name_is_unique(symbol) && !name_tag(symbol)))
        abort();
    return 0;
}
