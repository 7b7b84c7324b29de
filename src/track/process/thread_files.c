#include "track/process/thread_files.h"

#include "base/text.h"

size_t proc_parse_call(const char *text, uint64_t words[CALL_WORDS]) {
    size_t count = 0;
    for (char *end; count < CALL_WORDS; text = end, count++) {
        words[count] = strtoull(text, &end, 0);
        if (end == text)
            break;
    }
    return count;
}

char proc_parse_state(const char *text) {
    const char *name_end = strrchr(text, ')');
    if (!name_end || !name_end[1] || name_end[2] == 'Z' || name_end[2] == 'X')
        return 0;
    return name_end[2];
}

bool proc_parse_times(const char *text, struct thread_times *times) {
    char *second;
    times->running_ns = strtoull(text, &second, 10);
    times->queued_ns = strtoull(second, NULL, 10);
    return *second == ' ';
}

const char *proc_parse_region(char *maps, uint64_t address, uint64_t stack_pointer) {
    for (char *rest = maps, *line; (line = strsep(&rest, "\n")) && *line;) {
        char *at;
        uint64_t start = strtoull(line, &at, 16), end = strtoull(at + (*at == '-'), &at, 16);
        if (address < start || address >= end)
            continue;
        if (text_ends_with(line, " [heap]"))
            return "heap";
        if (text_ends_with(line, " [stack]") || stack_pointer - start < end - start)
            return "stack";
        return strlen(at) > 4 && at[4] == 's' ? SHARED_MEMORY_NAME : NULL;
    }
    return NULL;
}
