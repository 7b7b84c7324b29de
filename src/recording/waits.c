#include "recording/waits.h"

#include "base/text.h"
#include "recording/join.h"
#include "recording/reader.h"

#define FUTEX_LEAD "[futex "
#define ESTIMATED_TAIL ", estimated]"

static const char *const cause_names[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = "blocked, stack not seen",
    [CAUSE_OTHER] = "blocked",
    [CAUSE_PREEMPTED] = "preempted",
    [CAUSE_FUTEX] = "futex",
    [CAUSE_KERNEL_LOCK] = "kernel lock",
    [CAUSE_IO] = "io",
    [CAUSE_SLEEP] = "sleep",
    [CAUSE_POLL] = "poll",
    [CAUSE_CHILD] = "child",
    [CAUSE_SIGNAL] = "signal",
    [CAUSE_UNSAMPLED] = "running, not sampled",
    [CAUSE_LOST] = "lost",
    [CAUSE_JOIN] = "join",
};

char *wait_leaf_name(struct wait_leaf leaf, const char *lock) {
    return string_format("[%s%s%s%s", cause_names[leaf.cause], lock ? " " : "", lock ? lock : "",
                         leaf.is_estimated ? ESTIMATED_TAIL : "]");
}

bool module_is_of_waits(const struct module_info *module) {
    return module->kind == MODULE_SYNTHETIC && strcmp(module->path, WAITS_MODULE) == 0;
}

/* Adds the lock if it is new, since a label or a name may come without its record. */
uint32_t reader_lock(struct reader *reader, uint64_t id) {
    bool is_new;
    struct map_entry *entry = map_insert(&reader->locks, id & INT64_MAX, &is_new);
    if (is_new) {
        entry->value = reader->recording->locks.len;
        vec_push(&reader->recording->locks,
                 (struct lock_info){.description = DAMAGED, .variable = "", .id = id});
        reader->other_memory += RECORD_COST;
    }
    return (uint32_t)entry->value;
}

static struct lock_info *lock_with_id(struct reader *reader, uint64_t id) {
    uint32_t index = reader_lock(reader, id);
    return &reader->recording->locks.items[index];
}

static void read_lock(struct reader *reader, struct cursor *in) {
    struct lock_info *lock = lock_with_id(reader, cursor_uleb(in));
    fields_decode(lock_fields, in, &reader->recording->arena, lock);
    lock->module = lock->module_address ? reader_module(reader, lock->module) : 0;
    lock->process = lock->process ? 1 + reader_process(reader, lock->process - 1) : 0;
}

static void renumber_locks(struct recording *recording, const struct renumbering *numbers) {
    vec_for_each (lock, &recording->locks) {
        if (lock->module_address)
            lock->module = renumbered(numbers, ID_MODULE, lock->module);
        if (lock->process)
            lock->process = 1 + renumbered(numbers, ID_PROCESS, lock->process - 1);
    }
}

static void join_locks(struct join *join, const struct recording *part) {
    vec_for_each (lock, &part->locks) {
        /* Format 1 has the address only within the description, and no process. */
        bool is_new;
        uint64_t *id = lock->address
                           ? dict_insert(&join->written, &is_new,
                                         JOIN_KEY(RECORD_LOCK, "", lock->process, lock->address))
                           : dict_insert(&join->written, &is_new,
                                         JOIN_KEY(RECORD_LOCK, lock->description, lock->module,
                                                  lock->module_address));
        if (is_new)
            *id = writer_lock(join->writer, lock);
        vec_push(&join->numbers.ids[ID_LOCK], (uint32_t)*id);
    }
}

static void free_locks(struct recording *recording) {
    vec_free(&recording->locks);
}

const struct record_type lock_type = {
    .kind = RECORD_LOCK,
    .read = read_lock,
    .renumber = renumber_locks,
    .join = WRITES(join_locks),
    .free = free_locks,
};

static void read_lock_name(struct reader *reader, struct cursor *in) {
    struct lock_info *lock = lock_with_id(reader, cursor_uleb(in));
    fields_decode(lock_name_fields, in, &reader->recording->arena, lock);
}

static void store_lock_names(struct store *store, const struct recording *recording) {
    vec_for_each (lock, &recording->locks)
        if (*lock->variable)
            store_fact(store, RECORD_LOCK_NAME, lock->id, lock_name_fields, lock);
}

const struct record_type lock_name_type = {
    .kind = RECORD_LOCK_NAME,
    .read = read_lock_name,
    .store = WRITES(store_lock_names),
};

static void encode_list(const u64_vec *list, struct buffer *out) {
    buffer_add_uleb(out, list->len);
    vec_for_each (number, list)
        buffer_add_uleb(out, *number);
}

void wait_totals_encode(const struct wait_totals *totals, struct buffer *out) {
    buffer_add_uleb(out, totals->wake_delay_ns);
    encode_list(&totals->running_ns, out);
    encode_list(&totals->runnable_ns, out);
}

static void decode_list(struct cursor *in, u64_vec *list) {
    uint64_t count = cursor_uleb(in);
    if (count > CONCURRENCY_LIMIT + 1)
        cursor_fail(in);
    for (list->len = 0; list->len < count && !in->failed;)
        vec_push(list, cursor_uleb(in));
}

static void read_wait_totals(struct reader *reader, struct cursor *in) {
    struct wait_totals *totals = &reader->recording->wait_totals;
    totals->wake_delay_ns = cursor_uleb(in);
    decode_list(in, &totals->running_ns);
    decode_list(in, &totals->runnable_ns);
}

static void add_list(u64_vec *sum, const u64_vec *more) {
    if (sum->len < more->len)
        vec_resize(sum, more->len);
    for (size_t i = 0; i < more->len; i++)
        sum->items[i] += more->items[i];
}

static void join_wait_totals(struct join *join, const struct recording *part) {
    struct wait_totals *sum = &join->wait_totals;
    sum->wake_delay_ns += part->wait_totals.wake_delay_ns;
    add_list(&sum->running_ns, &part->wait_totals.running_ns);
    add_list(&sum->runnable_ns, &part->wait_totals.runnable_ns);
    if (part->wait_totals.running_ns.len)
        writer_wait_totals(join->writer, sum);
}

void wait_totals_free(struct wait_totals *totals) {
    vec_free(&totals->running_ns);
    vec_free(&totals->runnable_ns);
    *totals = (struct wait_totals){0};
}

static void free_wait_totals(struct recording *recording) {
    wait_totals_free(&recording->wait_totals);
}

const struct record_type wait_totals_type = {
    .kind = RECORD_WAIT_TOTALS,
    .read = read_wait_totals,
    .join = WRITES(join_wait_totals),
    .free = free_wait_totals,
};

/* In format 1 the module of waits poses as a JIT's. The higher bits of a leaf's offset are the
 * number of its lock, and only the leaf's name describes that lock. */

/* "queue.mutex" of "[futex queue.mutex, estimated]", or "". */
static const char *lock_in_leaf_name(struct arena *arena, const char *name) {
    if (!text_starts_with(name, FUTEX_LEAD))
        return "";
    name += strlen(FUTEX_LEAD);
    size_t tail =
        text_ends_with(name, ESTIMATED_TAIL) ? strlen(ESTIMATED_TAIL) : text_ends_with(name, "]");
    return arena_copy(arena, name, strlen(name) - tail);
}

/* The name that resolving gave a leaf, or NULL. */
static const char *resolved_leaf_name(const struct names *names, uint64_t offset) {
    const struct named_offset *at = names ? names_find(names, offset) : NULL;
    return at ? interned(&names->strings,
                         names->functions.items[names->places.items[at->first_place].function].name)
              : NULL;
}

static void upgrade_module(struct reader *reader, struct recorded_module *module,
                           uint64_t first_lock) {
    struct arena *arena = &reader->recording->arena;
    vec_for_each (symbol, &module->symbols) {
        uint64_t number = symbol->offset >> WAIT_LEAF_BITS;
        if (number) {
            struct lock_info *lock = lock_with_id(reader, first_lock + number);
            lock->description = lock_in_leaf_name(arena, symbol->name);
            const char *resolved = resolved_leaf_name(module->names, symbol->offset);
            if (resolved && !*lock->variable && strcmp(resolved, symbol->name) != 0)
                lock->variable = lock_in_leaf_name(arena, resolved);
        }
        struct wait_leaf leaf = wait_leaf_at(symbol->offset);
        AUTO_FREE char *name = wait_leaf_name(leaf, NULL);
        symbol->offset = wait_leaf_offset(leaf);
        symbol->name = arena_string(arena, name);
    }
    module->info.kind = MODULE_SYNTHETIC;
}

void upgrade_waits(struct reader *reader) {
    struct recording *recording = reader->recording;
    /* A session has a module for each of its parts, and each numbers its locks from 1. */
    AUTO(map_free) struct map first_locks = {0};
    for (size_t i = 0; i < recording->modules.len; i++) {
        struct recorded_module *module = &recording->modules.items[i];
        if (module->info.kind != MODULE_ANONYMOUS || strcmp(module->info.path, WAITS_MODULE) != 0)
            continue;
        uint64_t first_lock = (uint64_t)first_locks.len << 32;
        map_insert(&first_locks, i, NULL)->value = first_lock;
        upgrade_module(reader, module, first_lock);
    }
    if (!first_locks.len)
        return;
    AUTO_FREE uint32_t *labels = memory_new(recording->frames.len, sizeof *labels);
    for (size_t i = 0; i < recording->frames.len; i++) {
        struct recorded_frame *frame = &recording->frames.items[i];
        const struct map_entry *first_lock = map_find(&first_locks, frame->module);
        uint64_t number = frame->offset >> WAIT_LEAF_BITS;
        if (!first_lock || !number)
            continue;
        frame->offset -= number << WAIT_LEAF_BITS;
        labels[i] = (uint32_t)recording->labels.len;
        vec_push(&recording->labels,
                 (struct label_info){.key = LABEL_KEY_LOCK,
                                     .value = reader_lock(reader, first_lock->value + number),
                                     .text = ""});
    }
    struct samples *samples = &recording->samples;
    samples_add_columns(samples, SAMPLES_LABELS);
    for (size_t i = 0; i < samples->len; i++)
        samples->labels[i] = labels[recording->stacks.items[samples->stack[i]].frame];
}
