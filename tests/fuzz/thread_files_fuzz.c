/* The text of a thread's syscall, stat, schedstat or maps file. */
#include "base/text.h"
#include "track/process/thread_files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = string_copy_n(size ? (const char *)data : "", size);
    uint64_t words[CALL_WORDS];
    if (proc_parse_call(text, words) > CALL_WORDS)
        abort();
    proc_parse_state(text);
    proc_parse_times(text, &(struct thread_times){0});
    proc_parse_region(text, 0x10, 0x100);
    return 0;
}
