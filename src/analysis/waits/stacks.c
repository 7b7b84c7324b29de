#include "analysis/waits/stacks.h"

#include "base/text.h"
#include "profile/own_code.h"

/* From 3.13, a thread sleeps on a semaphore of its own, whichever lock it waits for. */
#define PYTHON_PARKING_PLACE "_PySemaphore.platform_sem"
/* A stack has one of these where it runs Python whose frames were not read. */
#define PYTHON_WITHOUT_FRAMES "_PyEval_EvalFrameDefault* [Python*"

static const struct {
    enum wait_kind kind;
    enum wait_purpose purpose; /* unless a rule says otherwise */
    bool heeds_rules;
} causes[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = {WAIT_OTHER},
    [CAUSE_OTHER] = {WAIT_OTHER, .heeds_rules = true},
    [CAUSE_PREEMPTED] = {WAIT_PREEMPTED},
    [CAUSE_FUTEX] = {WAIT_OTHER, PURPOSE_SEMAPHORE, .heeds_rules = true},
    [CAUSE_KERNEL_LOCK] = {WAIT_LOCK, PURPOSE_LOCK, .heeds_rules = true},
    [CAUSE_IO] = {WAIT_IO},
    [CAUSE_SLEEP] = {WAIT_SLEEP, PURPOSE_SLEEP, .heeds_rules = true},
    [CAUSE_POLL] = {WAIT_IO, PURPOSE_WORK, .heeds_rules = true},
    [CAUSE_CHILD] = {WAIT_OTHER, PURPOSE_JOIN},
    [CAUSE_SIGNAL] = {WAIT_OTHER, PURPOSE_WORK},
    [CAUSE_UNSAMPLED] = {WAIT_OTHER},
    [CAUSE_LOST] = {WAIT_OTHER},
    [CAUSE_JOIN] = {WAIT_OTHER, PURPOSE_JOIN},
};

struct known_function {
    bool is_own;
    bool is_interpreted;             /* a function, and not a label such as [compiling] */
    bool may_hide_python;            /* it is listed in PYTHON_WITHOUT_FRAMES */
    const struct purpose_rule *rule; /* or NULL */
};

void wait_reader_free(struct wait_reader *reader) {
    map_free(&reader->functions);
    arena_free(&reader->arena);
}

bool wait_leaf_of(const struct profile *profile, uint32_t stack, struct wait_leaf *leaf) {
    const struct profile_frame *frame = profile_leaf(profile, stack);
    const struct module_info *module = &profile->modules.items[frame->module].recorded->info;
    *leaf = wait_leaf_at(frame->offset);
    return module_is_of_waits(module);
}

static const struct known_function *look_up(struct wait_reader *reader, uint32_t number) {
    struct map_entry *entry = map_insert(&reader->functions, number, NULL);
    if (!entry->pointer) {
        const struct profile *profile = reader->profile;
        const struct profile_function *function = &profile->functions.items[number];
        struct known_function *known = entry->pointer = arena_new(&reader->arena, sizeof *known);
        known->is_own = !function_is_of_system(profile, function);
        known->is_interpreted =
            profile->modules.items[function->module].recorded->info.kind == MODULE_INTERPRETED &&
            *profile_string(profile, function->plain_name) != '[';
        known->may_hide_python =
            text_is_listed(profile_string(profile, function->plain_name), PYTHON_WITHOUT_FRAMES);
        known->rule = function->kernel ? NULL : purpose_rule_of(profile, function, !known->is_own);
    }
    return entry->pointer;
}

bool wait_reader_is_own(struct wait_reader *reader, uint32_t function) {
    return look_up(reader, function)->is_own;
}

bool wait_row_is_of_program(struct wait_reader *reader, const struct wait_row *row) {
    const struct known_function *known =
        row->function == NO_FUNCTION ? NULL : look_up(reader, row->function);
    return known && (known->is_own || known->is_interpreted);
}

/* From the leaf outwards. */
struct climb {
    struct wait_row row;
    size_t own_functions;
    const struct purpose_rule *rule;
    const struct place *innermost_user;
    /* Stands for a stack that has only a standard library's frames; and what it called. */
    const struct place *interpreted;
    const char *interpreted_call;
    const char *last_name;
    bool may_hide_python;
};

static void name_row(const struct profile *profile, const struct place *place,
                     struct wait_row *row) {
    const struct profile_function *function = &profile->functions.items[place->function];
    row->function = place->function;
    row->name = profile_string(profile, function->name);
    row->module = profile_string(profile, function->module_name);
    row->file = profile_string(profile, place->file);
    row->line = place->line;
}

static void climb_to(struct wait_reader *reader, const struct place *place, struct climb *climb) {
    const struct profile *profile = reader->profile;
    const struct profile_function *function = &profile->functions.items[place->function];
    const char *name = profile_string(profile, function->name);
    if (function->kernel || climb->own_functions > WAIT_CALLERS || name == climb->last_name)
        return;
    const struct known_function *known = look_up(reader, place->function);
    bool covers_callee = known->rule && known->rule->covers_mutexes && climb->last_name &&
                         text_is_listed(climb->last_name, "*pthread_mutex_* *pthread_cond_*");
    climb->last_name = name;
    climb->may_hide_python |= known->may_hide_python;
    if (!climb->innermost_user)
        climb->innermost_user = place;
    if (known->rule &&
        (!climb->rule || climb->rule->is_tentative || known->rule->purpose == PURPOSE_NONE ||
         covers_callee) &&
        !(known->rule->is_innermost && climb->own_functions))
        climb->rule = known->rule;
    /* The function that tells the purpose says more than the one that parks the thread. */
    if (known->is_interpreted &&
        (!climb->interpreted || (known->rule && known->rule == climb->rule))) {
        climb->interpreted = place;
        climb->interpreted_call = climb->row.call;
    }
    if (known->rule && known->rule->lock)
        climb->row.taker = NULL;
    else if (known->is_own && !climb->row.taker)
        climb->row.taker = name;
    if (!known->is_own) {
        if (!climb->own_functions)
            climb->row.call = name;
    } else if (!climb->own_functions++) {
        name_row(profile, place, &climb->row);
    } else {
        climb->row.callers[climb->own_functions - 2] = name;
    }
}

void wait_row_set_purpose(struct wait_row *row, enum wait_purpose purpose) {
    bool is_lock = purpose == PURPOSE_LOCK || purpose == PURPOSE_SEMAPHORE;
    row->purpose = purpose;
    row->is_idle = !is_lock && purpose != PURPOSE_NONE && purpose != PURPOSE_SLEEP;
    row->kind = is_lock                                           ? WAIT_LOCK
                : purpose == PURPOSE_SLEEP                        ? WAIT_SLEEP
                : purpose == PURPOSE_NONE                         ? row->kind
                : row->kind == WAIT_IO && purpose == PURPOSE_WORK ? WAIT_IO
                                                                  : WAIT_OTHER;
}

static void classify(struct climb *climb, enum wait_cause cause, const struct lock_info *lock) {
    struct wait_row *row = &climb->row;
    const struct purpose_rule *rule = climb->rule;
    enum wait_purpose purpose = causes[cause].purpose;
    row->cause = cause;
    row->kind = causes[cause].kind;
    row->lock = lock ? lock_name(lock) : "";
    if (lock && lock->is_of_runtime) {
        purpose = PURPOSE_LOCK;
    } else if (rule && (causes[cause].heeds_rules || (cause == CAUSE_IO && rule->covers_io))) {
        bool is_locked = lock && rule->locked_value && lock->awaited_value == rule->locked_value;
        purpose = is_locked ? PURPOSE_LOCK : rule->purpose;
        row->lock = rule->lock ? rule->lock : row->lock;
        row->is_lock_a_class = rule->lock;
    }
    bool is_parked = strcmp(row->lock, PYTHON_PARKING_PLACE) == 0;
    if (is_parked) {
        row->lock = "Python lock";
        row->is_lock_a_class = true;
    }
    /* Python's queues and joins wait on semaphores as its locks do. Only its frames tell which. */
    bool lacks_frames =
        is_parked ? strcmp(row->module, "[python]") != 0
                  : climb->may_hide_python && !climb->interpreted && !climb->own_functions;
    if (lacks_frames && (purpose == PURPOSE_SEMAPHORE || (is_parked && !rule))) {
        purpose = PURPOSE_NONE;
        row->kind = WAIT_OTHER;
        row->lock = "";
    }
    wait_row_set_purpose(row, purpose);
    if (row->kind == WAIT_SLEEP)
        row->lock = ""; /* a futex is only the means to sleep */
    if (row->kind == WAIT_PREEMPTED)
        row->call = "";
}

/* `is_passed` may be NULL. */
static struct climb climb_stack(struct wait_reader *reader, uint32_t stack, const bool *is_passed) {
    const struct profile *profile = reader->profile;
    struct climb climb = {.row = {.function = NO_FUNCTION,
                                  .name = STACK_NOT_SEEN_NAME,
                                  .module = "",
                                  .file = "",
                                  .call = ""}};
    struct wait_leaf leaf;
    if (!stack_is_root(stack) && wait_leaf_of(profile, stack, &leaf))
        stack = profile->stacks.items[stack].parent;
    for (; !stack_is_root(stack) && climb.own_functions <= WAIT_CALLERS;
         stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        for (uint32_t level = reader->inlines ? 0 : frame->place_count - 1;
             level < frame->place_count; level++) {
            const struct place *place = profile_place(profile, frame, level);
            if (!is_passed || climb.own_functions || level + 1 == frame->place_count ||
                !is_passed[place->function])
                climb_to(reader, place, &climb);
        }
    }
    if (!climb.own_functions && climb.innermost_user) {
        name_row(profile, climb.interpreted ?: climb.innermost_user, &climb.row);
        climb.row.call = climb.interpreted ? climb.interpreted_call : "";
    }
    climb.row.taker = climb.row.taker ? climb.row.taker : climb.row.name;
    return climb;
}

struct wait_row wait_row_of_stack(struct wait_reader *reader, uint32_t stack,
                                  const struct lock_info *lock) {
    struct wait_leaf leaf;
    bool has_leaf = !stack_is_root(stack) && wait_leaf_of(reader->profile, stack, &leaf);
    struct climb climb = climb_stack(reader, stack, NULL);
    climb.row.is_estimated = has_leaf && leaf.is_estimated;
    classify(&climb, has_leaf ? leaf.cause : CAUSE_OTHER, lock);
    return climb.row;
}

void wait_row_pass_over(struct wait_reader *reader, uint32_t stack, const bool *is_passed,
                        struct wait_row *row) {
    struct climb climb = climb_stack(reader, stack, is_passed);
    if (!climb.own_functions)
        return;
    row->function = climb.row.function;
    row->name = climb.row.name;
    row->module = climb.row.module;
    row->file = climb.row.file;
    row->line = climb.row.line;
    memcpy(row->callers, climb.row.callers, sizeof row->callers);
}
