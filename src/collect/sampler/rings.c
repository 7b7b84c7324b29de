#include "collect/sampler/rings.h"

#include "base/file.h"
#include "events/refusal.h"
#include "machine/system.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Just under a mapping's record: its file should be opened at once, before it is deleted. */
    TASK_WAKE_BYTES = 104,
};

/* Returns 0 or errno. */
static int add_ring(struct rings *rings, struct perf_event_attr attr, uint32_t cpu, size_t size,
                    size_t wake_bytes) {
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)wake_bytes;
    int fd = perf_event_open(&attr, (struct perf_scope){0, (int)cpu});
    if (fd < 0)
        return errno;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        file_close(&fd);
        return errno;
    }
    vec_push(&rings->fds, fd);
    vec_push(&rings->order.rings,
             (struct ring){(struct perf_event_mmap_page *)memory, memory + page, size});
    return 0;
}

static int add_all(struct rings *rings, const u32_vec *cpus, const struct perf_features *features) {
    struct perf_event_attr attr = perf_event_timer();
    perf_feature_use(features, FEATURE_CLOCK, &attr);
    const struct ring_layout *layout = &rings->layout;
    int cause = 0;
    for (size_t i = 0; !cause && i < cpus->len; i++)
        cause = add_ring(rings, attr, cpus->items[i], layout->sample_ring,
                         ring_wake_bytes(layout->sample_ring));
    for (size_t i = 0; !cause && layout->task_ring && i < cpus->len; i++)
        cause = add_ring(rings, attr, cpus->items[i], layout->task_ring,
                         layout->has_switches ? layout->task_ring / 4 : TASK_WAKE_BYTES);
    return cause;
}

struct error *rings_open(struct rings *rings, const u32_vec *cpus, uint64_t rate, bool has_switches,
                         const struct perf_features *features) {
    AUTO_VEC u32_vec online = {0};
    system_online_cpus(&online);
    struct ring_needs needs = {cpus->len, (size_t)sysconf(_SC_PAGESIZE), rate,
                               system_ring_allowance(online.len), has_switches};
    for (;;) {
        *rings = (struct rings){ring_layout_choose(&needs), cpus->len};
        if (!rings->layout.sample_ring)
            return refusal_of_rings();
        int cause = add_all(rings, cpus, features);
        if (!cause)
            return NULL;
        /* Other profilers of this user draw on the same allowance, by an amount that is not told.
         */
        needs.allowance = ring_layout_size(&rings->layout, &needs) * 3 / 4;
        rings_close(rings);
        if (cause == EMFILE)
            return refusal_of_open_files(2 * cpus->len);
        if (cause != EPERM && cause != ENOMEM)
            return error_hint(error_errno(cause, "cannot set up the kernel's sample buffers"),
                              "scorch doctor");
    }
}

static void close_rings_from(struct rings *rings, size_t first) {
    for (; rings->fds.len > first; rings->fds.len--, rings->order.rings.len--) {
        const struct ring *ring = vec_last(&rings->order.rings);
        munmap(ring->control, (size_t)(ring->data - (uint8_t *)ring->control) + ring->size);
        close(*vec_last(&rings->fds));
    }
}

int rings_add_cpu(struct rings *rings, uint32_t cpu, const struct perf_features *features) {
    size_t added = rings->fds.len;
    int cause = add_all(rings, &(u32_vec){&cpu, 1}, features);
    if (cause) {
        close_rings_from(rings, added);
        return cause;
    }
    /* Its sample ring belongs before the task rings. */
    int fd = rings->fds.items[added];
    struct ring ring = rings->order.rings.items[added];
    for (size_t at = added; at > rings->cpus; at--) {
        rings->fds.items[at] = rings->fds.items[at - 1];
        rings->order.rings.items[at] = rings->order.rings.items[at - 1];
    }
    rings->fds.items[rings->cpus] = fd;
    rings->order.rings.items[rings->cpus++] = ring;
    return 0;
}

void rings_close(struct rings *rings) {
    close_rings_from(rings, 0);
    vec_free(&rings->fds);
    order_free(&rings->order);
}
