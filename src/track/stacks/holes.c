#include "track/stacks/holes.h"

#include "track/stream/perf_record.h"

#include <errno.h>
#include <sys/uio.h>

enum {
    PAGE = 4096,
    PAGE_LIMIT = PERF_RECORD_SIZE_LIMIT / PAGE + 2,
};

bool stack_holes_fill(struct stack_holes *holes, uint32_t tid, uint64_t copied_end,
                      uint64_t wanted) {
    uint64_t first = copied_end / PAGE, last = wanted / PAGE;
    if (last - first >= PAGE_LIMIT || wanted > UINTPTR_MAX || first == holes->last_page ||
        holes->is_forbidden)
        return false;
    holes->last_page = first;
    struct iovec pages[PAGE_LIMIT];
    size_t count = 0;
    for (uint64_t page = first; page <= last; page++)
        pages[count++] = (struct iovec){(void *)(uintptr_t)(page * PAGE), 1};
    char unused[PAGE_LIMIT];
    ssize_t done = process_vm_readv((pid_t)tid, &(struct iovec){unused, count}, 1, pages, count, 0);
    holes->is_forbidden = done < 0 && errno == EPERM;
    return done > 0;
}
