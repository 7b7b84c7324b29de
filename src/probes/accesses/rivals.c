#include "probes/accesses/rivals.h"

#include "base/clock.h"
#include "base/map.h"
#include "track/process/proc.h"

#include <errno.h>
#include <sched.h>

#define LATELY (2 * SECOND)

enum {
    LINE_SLOTS = 1 << 14,
    LEAST_REPEATS = 2, /* a line that is passed through once is not contended for */
    PICK_LIMIT = 32,
};

struct line_use {
    uint64_t time, address;
    uint32_t tid; /* 0 for none */
};

struct line_users {
    uint64_t line;
    uint32_t pid;
    struct line_use writers[2], users[2]; /* the last two different threads, the later first */
};

static struct line_users *slot_of(const struct rivals *rivals, uint32_t pid, uint64_t line) {
    return &rivals->lines[hash_u64(line ^ (uint64_t)pid << 42) % LINE_SLOTS];
}

static bool is_recent(const struct line_use *use, const struct perf_sample *sample) {
    return use->tid && sample->time < use->time + LATELY;
}

/* The last use of `line` by another thread that conflicts with the access, or NULL. */
static const struct line_use *rival_on(const struct rivals *rivals,
                                       const struct perf_sample *sample,
                                       const struct emulated_access *access, uint64_t line) {
    const struct line_users *slot = slot_of(rivals, sample->pid, line);
    const struct line_use *use = access->flags & ACCESS_WRITES ? slot->users : slot->writers;
    use += use->tid == sample->tid;
    return slot->line == line && slot->pid == sample->pid && is_recent(use, sample) ? use : NULL;
}

/* Or one just across the end of the line, which another run's allocator may put within it. */
static bool has_rival_nearby(const struct rivals *rivals, const struct perf_sample *sample,
                             const struct emulated_access *access) {
    uint64_t line = access->address / CACHE_LINE;
    const struct line_use *below = rival_on(rivals, sample, access, line - 1);
    const struct line_use *above = rival_on(rivals, sample, access, line + 1);
    return rival_on(rivals, sample, access, line) ||
           (below && access->address - below->address < CACHE_LINE) ||
           (above && above->address - access->address < CACHE_LINE);
}

static void add_use(struct line_use uses[2], struct line_use use) {
    uses[1] = uses[0].tid == use.tid ? uses[1] : uses[0];
    uses[0] = use;
}

static void remember(struct rivals *rivals, const struct perf_sample *sample,
                     const struct emulated_access *access) {
    uint64_t line = access->address / CACHE_LINE;
    struct line_users *slot = slot_of(rivals, sample->pid, line);
    bool writes = access->flags & ACCESS_WRITES;
    if (slot->line != line || slot->pid != sample->pid) {
        if (!writes && is_recent(slot->writers, sample))
            return;
        *slot = (struct line_users){.line = line, .pid = sample->pid};
    }
    struct line_use use = {.time = sample->time, .address = access->address, .tid = sample->tid};
    add_use(slot->users, use);
    if (writes)
        add_use(slot->writers, use);
}

/* Both want a CPU, and they are not confined to one. That they take turns is then only because the
 * machine is busy. */
static bool could_run_at_once(uint32_t tid, uint32_t other) {
    cpu_set_t both, cpus;
    CPU_ZERO(&both);
    const uint32_t tids[] = {tid, other};
    for (size_t i = 0; i < ARRAY_LEN(tids); i++) {
        struct proc_status status;
        if (!proc_read_thread_status(tids[i], &status) || !status.is_runnable)
            return false;
        if (sched_getaffinity((pid_t)tids[i], sizeof cpus, &cpus) != 0)
            return errno == EINVAL; /* there are more CPUs than the set holds */
        CPU_OR(&both, &both, &cpus);
    }
    return CPU_COUNT(&both) > 1;
}

static void count_stores(const struct emulation *emulation, struct lookahead *ahead) {
    AUTO(map_free) struct map has_address = {0};
    vec_for_each (access, &emulation->accesses)
        if (access->flags & ACCESS_WRITES)
            map_insert(&has_address, access->instruction & INT64_MAX, NULL)->value |=
                access->has_address;
    ahead->stores = (uint32_t)has_address.len;
    for (const struct map_entry *entry = NULL; (entry = map_next(&has_address, entry));)
        ahead->unknown_stores += !entry->value;
}

static void gather(struct rivals *rivals, const struct emulation *emulation) {
    AUTO(map_free) struct map seen = {0};
    __auto_type all = &rivals->picked;
    all->len = 0;
    vec_for_each (access, &emulation->accesses) {
        if (!access->has_address)
            continue;
        bool is_new;
        struct map_entry *entry = map_insert_hashed(
            &seen, hash_u64(hash_u64(access->instruction) + access->address), &is_new, index,
            all->items[index].access.instruction == access->instruction &&
                all->items[index].access.address == access->address);
        if (is_new) {
            entry->value = all->len;
            vec_push(all, (struct recurring_access){.access = *access});
        }
        struct recurring_access *one = &all->items[entry->value];
        one->repeats++;
        one->certain_repeats += !(access->flags & ACCESS_DOUBTFUL);
    }
}

/* Each thread must come to the same lines, so that there is evidence from both sides. */
static int most_telling_first(const void *first, const void *second) {
    const struct recurring_access *a = first, *b = second;
    return COMPARE(a->access.flags & ACCESS_DOUBTFUL, b->access.flags & ACCESS_DOUBTFUL)
               ?: COMPARE(b->repeats, a->repeats) ?: COMPARE(a->access.address, b->access.address);
}

void rivals_pick(struct rivals *rivals, const struct perf_sample *sample,
                 const struct emulation *emulation, struct lookahead *ahead) {
    rivals->lines = rivals->lines ?: memory_new(LINE_SLOTS, sizeof *rivals->lines);
    count_stores(emulation, ahead);
    gather(rivals, emulation);
    size_t count = 0;
    vec_for_each (one, &rivals->picked) {
        if (one->repeats < LEAST_REPEATS)
            continue;
        one->access.flags = (one->access.flags & (ACCESS_READS | ACCESS_WRITES)) |
                            (one->certain_repeats ? 0 : ACCESS_DOUBTFUL);
        remember(rivals, sample, &one->access);
        if (has_rival_nearby(rivals, sample, &one->access))
            rivals->picked.items[count++] = *one;
    }
    rivals->picked.len = count;
    vec_sort(&rivals->picked, most_telling_first);
    rivals->picked.len = count < PICK_LIMIT ? count : PICK_LIMIT;
    AUTO(map_free) struct map answers = {0}; /* by the rival's id */
    vec_for_each (one, &rivals->picked) {
        const struct line_use *rival =
            rival_on(rivals, sample, &one->access, one->access.address / CACHE_LINE);
        if (!rival)
            continue;
        bool is_new;
        struct map_entry *answer = map_insert(&answers, rival->tid, &is_new);
        if (is_new)
            answer->value = could_run_at_once(sample->tid, rival->tid);
        one->access.flags |= answer->value ? ACCESS_HAS_RIVAL : 0;
    }
}

void rivals_free(struct rivals *rivals) {
    free(rivals->lines);
    vec_free(&rivals->picked);
}
