#include "analysis/waits/stacks.h"

#include "analysis/findings/runtime_code.h"

static const struct {
    enum wait_kind kind;
    bool is_idle;
} causes[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = {WAIT_OTHER},       [CAUSE_OTHER] = {WAIT_OTHER},
    [CAUSE_PREEMPTED] = {WAIT_PREEMPTED}, [CAUSE_FUTEX] = {WAIT_LOCK},
    [CAUSE_KERNEL_LOCK] = {WAIT_LOCK},    [CAUSE_IO] = {WAIT_IO},
    [CAUSE_SLEEP] = {WAIT_SLEEP},         [CAUSE_POLL] = {WAIT_IO, true},
    [CAUSE_CHILD] = {WAIT_OTHER, true},   [CAUSE_SIGNAL] = {WAIT_OTHER, true},
    [CAUSE_UNSAMPLED] = {WAIT_OTHER},     [CAUSE_LOST] = {WAIT_OTHER},
};

bool wait_leaf_of(const struct profile *profile, uint32_t stack, struct wait_leaf *leaf) {
    const struct profile_frame *frame = profile_leaf(profile, stack);
    const struct module_info *module = &profile->modules.items[frame->module].recorded->info;
    *leaf = wait_leaf_at(frame->offset);
    return module_is_of_waits(module);
}

static unsigned traits_of(struct wait_reader *reader, uint32_t function) {
    const struct profile *profile = reader->selection->profile;
    bool added;
    struct map_entry *entry = map_insert(&reader->traits, function, &added);
    if (added)
        entry->value = code_traits(profile, &profile->functions.items[function]);
    return (unsigned)entry->value;
}

/* From the leaf outwards. */
struct climb {
    struct wait_row row;
    size_t own_functions;
    unsigned traits;
    const struct place *innermost_user;
    const char *last_name, *lock_taker;
};

static void name_row(const struct profile *profile, const struct place *place,
                     struct wait_row *row) {
    const struct profile_function *function = &profile->functions.items[place->function];
    row->name = profile_string(profile, function->name);
    row->module = profile_string(profile, function->module_name);
    row->file = profile_string(profile, place->file);
    row->line = place->line;
}

static void climb_to(struct wait_reader *reader, const struct place *place, struct climb *climb) {
    const struct profile *profile = reader->selection->profile;
    const struct profile_function *function = &profile->functions.items[place->function];
    const char *name = profile_string(profile, function->name);
    unsigned traits = traits_of(reader, place->function);
    if (function->kernel || climb->own_functions > WAIT_CALLERS || name == climb->last_name)
        return;
    climb->last_name = name;
    if (!climb->innermost_user)
        climb->innermost_user = place;
    if (traits & CODE_RUNTIME) {
        if (!climb->own_functions) {
            climb->traits |= traits;
            climb->row.call = name;
        }
        return;
    }
    if (traits & CODE_TAKES_LOCK && !climb->lock_taker)
        climb->lock_taker = name;
    if (!climb->own_functions++)
        name_row(profile, place, &climb->row);
    else
        climb->row.callers[climb->own_functions - 2] = name;
}

static void classify(struct wait_leaf leaf, struct climb *climb) {
    struct wait_row *row = &climb->row;
    row->kind = causes[leaf.cause].kind;
    row->is_idle = causes[leaf.cause].is_idle;
    bool may_await_event =
        leaf.cause == CAUSE_FUTEX || leaf.cause == CAUSE_OTHER || leaf.cause == CAUSE_SLEEP;
    if (may_await_event && climb->traits & CODE_AWAITS_EVENT) {
        row->kind = WAIT_OTHER;
        row->is_idle = true;
    }
    /* Programs build locks of their own from condition variables and polls. */
    if (row->is_idle && leaf.cause != CAUSE_CHILD && climb->lock_taker) {
        row->lock = climb->lock_taker;
        row->kind = WAIT_LOCK;
        row->is_idle = false;
    }
}

struct wait_row wait_row_of_stack(struct wait_reader *reader, uint32_t stack,
                                  const struct lock_info *lock) {
    const struct profile *profile = reader->selection->profile;
    struct wait_leaf leaf;
    if (!wait_leaf_of(profile, stack, &leaf))
        leaf = (struct wait_leaf){CAUSE_OTHER};
    struct climb climb = {
        {.name = "[stack not seen]", .module = "", .file = "", .call = "", .lock = ""}};
    for (uint32_t at = profile->stacks.items[stack].parent;
         !stack_is_root(at) && climb.own_functions <= WAIT_CALLERS;
         at = profile->stacks.items[at].parent) {
        const struct profile_frame *frame = profile_leaf(profile, at);
        for (uint32_t level = selection_first_level(reader->selection, frame);
             level < frame->place_count; level++)
            climb_to(reader, profile_place(profile, frame, level), &climb);
    }
    if (!climb.own_functions && climb.innermost_user) {
        name_row(profile, climb.innermost_user, &climb.row);
        climb.row.call = "";
    }
    classify(leaf, &climb);
    if (climb.row.kind == WAIT_PREEMPTED)
        climb.row.call = "";
    if (lock && !*climb.row.lock)
        climb.row.lock = lock_name(lock);
    return climb.row;
}
