/* Any text as a command line. A password in front of it must not come through. */
#include "recording/secrets/command_line.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char expected[] = "app --password *** ";
    AUTO_FREE char *text = string_copy_n((const char *)data, size);
    AUTO_FREE char *line = string_format("app --password swordfish %s", text);
    AUTO_FREE char *masked = command_line_mask(line);
    if (strncmp(masked, expected, strlen(expected)) != 0)
        abort();
    AUTO(arena_free) struct arena arena = {0};
    command_line_drop_arguments(&(struct run_info){.target = text, .target_kind = size % 4},
                                &arena);
    return 0;
}
