/* The first byte is a width, and the rest a name. What comes out must fit and be printable. */
#include "output/text/shorten.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size)
        return 0;
    struct terminal terminal = {.unicode = data[0] < 0x80};
    size_t columns = data[0] & 0x7f;
    AUTO_FREE char *name = string_copy_n((const char *)data + 1, size - 1);
    for (int as_path = 0; as_path < 2; as_path++) {
        AUTO(buffer_free) struct buffer out = {0};
        (as_path ? shorten_path : shorten_name)(&terminal, name, columns, &out);
        if (terminal_columns(buffer_string(&out)) > columns)
            abort();
        for (const char *at = buffer_string(&out); *at;)
            if (text_is_control(utf8_next(&at)))
                abort();
    }
    return 0;
}
