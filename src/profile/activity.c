#include "profile/activity.h"

#include "base/text.h"

#include <ctype.h>

/* The lists are those of text_is_listed. These wait in all that they call. */
static const char waiting_functions[] =
    "sched_yield __sched_yield __GI_sched_yield __GI___sched_yield thrd_yield runtime.osyield* "
    "runtime.procyield* SpinPause do_spin do_wait gomp_barrier_wait* gomp_team_barrier_wait* "
    "gomp_mutex_lock_slow __kmp_wait* __kmp_yield __kmp_fork_barrier* __kmp_join_barrier* "
    "opal_progress ompi_request_default_wait* ompi_sync_wait_mt MPIDI_CH3I_Progress "
    "MPID_Progress_wait";
static const char waiting_kernel[] =
    "native_queued_spin_lock_slowpath __pv_queued_spin_lock_slowpath queued_spin_lock_slowpath "
    "queued_read_lock_slowpath queued_write_lock_slowpath osq_lock mutex_spin_on_owner "
    "rwsem_spin_on_owner rwsem_optimistic_spin do_sched_yield *_sys_sched_yield";
/* In lower case, and without the prefix. */
static const char waiting_mpi_calls[] =
    "wait* test* barrier* probe* iprobe* mprobe* improbe* recv recv_ recv_f* mrecv* send send_ "
    "send_f* ssend* sendrecv* bcast* reduce reduce_ reduce_f* reduce_scatter* allreduce* gather* "
    "allgather* scatter* alltoall* scan* exscan* neighbor_* win_fence* win_wait* win_flush* "
    "win_lock* win_unlock* finalize finalize_ finalize_f*";
static const char moving_functions[] =
    "*memcpy* *memmove* process_vm_* *readv *writev opal_convertor_* opal_generic_simple_* "
    "opal_datatype_copy* ompi_op_*";

enum trait {
    TRAIT_IS_KNOWN = 1 << 0,
    TRAIT_WAITS = 1 << 1,
    TRAIT_MOVES_DATA = 1 << 2,
    TRAIT_WAS_SPINNING = 1 << 3, /* it was seen in a spin loop, or in an idle worker */
};

/* What passes from a caller to its callees. */
enum state {
    STATE_RUNS,
    STATE_WAITS,
    STATE_MOVES_DATA,
};

struct classifier {
    struct team_places *places;
    uint8_t *traits;           /* by function */
    uint8_t *states;           /* by stack */
    struct map spinning_calls; /* by caller's stack and function: those seen in a spin loop */
};

static bool is_waiting_mpi_call(const char *name) {
    char lower[40] = "";
    for (size_t i = 0; name[i] && i < sizeof lower - 1; i++)
        lower[i] = (char)tolower((unsigned char)name[i]);
    return text_is_listed(lower, "mpi_* pmpi_* ompi_*") &&
           text_is_listed(strchr(lower, '_') + 1, waiting_mpi_calls);
}

static unsigned find_traits(struct classifier *classifier, uint32_t number) {
    const struct profile *profile = classifier->places->profile;
    const struct profile_function *function = &profile->functions.items[number];
    const char *name = profile_string(profile, function->plain_name);
    const char *module = profile_string(profile, function->module_name);
    enum layer layer = function_layer(classifier->places, number);
    unsigned traits = TRAIT_IS_KNOWN;
    /* A program may have a do_wait of its own. */
    bool is_ambiguous = text_starts_with(name, "do_") && layer != LAYER_OPENMP;
    if (function->kernel ? text_is_listed(name, waiting_kernel)
                         : (!is_ambiguous && text_is_listed(name, waiting_functions)) ||
                               (layer == LAYER_MPI && is_waiting_mpi_call(name)))
        traits |= TRAIT_WAITS;
    /* In a stripped libc, the variants of memcpy have no names. */
    if (!function->kernel && (text_is_listed(name, moving_functions) ||
                              text_is_listed(module, function->unnamed ? "libc.so* mca_op_*" : "")))
        traits |= TRAIT_MOVES_DATA;
    return traits;
}

static unsigned traits_of(struct classifier *classifier, uint32_t number) {
    uint8_t *traits = &classifier->traits[number];
    if (!(*traits & TRAIT_IS_KNOWN))
        *traits |= (uint8_t)FUNCTION_TRAIT(classifier->places->profile, number, activity,
                                           find_traits(classifier, number));
    return *traits;
}

static uint32_t holder_of(const struct profile *profile, const struct profile_frame *frame) {
    return profile_place(profile, frame, frame->place_count - 1)->function;
}

/* Taking a free lock runs the same instruction as trying a held one, so it counts only where that
 * call was also seen to wait, or where it has no other way to wait. */
static bool is_in_spin_loop(const struct classifier *classifier, uint32_t parent,
                            const struct profile_frame *frame) {
    const struct profile *profile = classifier->places->profile;
    return frame->spin == SPIN_LOOP ||
           (frame->spin == SPIN_BARE_ATTEMPT && profile->threads.len > profile->processes.len) ||
           (frame->spin &&
            map_find(&classifier->spinning_calls, map_pair(parent, holder_of(profile, frame))));
}

static enum state state_below(struct classifier *classifier, enum state state,
                              struct team_place place, const struct profile_frame *frame) {
    const struct profile *profile = classifier->places->profile;
    enum layer layer = function_layer(classifier->places, holder_of(profile, frame));
    /* A runtime runs tasks while it waits. */
    if (layer == LAYER_PROGRAM && place.layer == LAYER_PROGRAM)
        state = STATE_RUNS;
    for (uint32_t level = frame->place_count; level-- > 0 && state != STATE_MOVES_DATA;) {
        unsigned traits = traits_of(classifier, profile_place(profile, frame, level)->function);
        bool is_wait_of_runtime =
            traits & TRAIT_WAS_SPINNING && (layer == LAYER_OPENMP || layer == LAYER_TBB);
        if (place.layer == LAYER_MPI && traits & TRAIT_MOVES_DATA)
            state = STATE_MOVES_DATA;
        else if (traits & TRAIT_WAITS || is_wait_of_runtime)
            state = STATE_WAITS;
    }
    return state;
}

/* By frame: whether it does anything to a stack that works so far, given that there are no
 * runtimes. The caller frees them. */
static bool *find_telling_frames(struct classifier *classifier) {
    const struct profile *profile = classifier->places->profile;
    bool *tells = memory_new(profile->frames.len, sizeof *tells);
    for (size_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        tells[i] = frame->spin;
        for (uint32_t level = 0; level < frame->place_count; level++)
            if (traits_of(classifier, profile_place(profile, frame, level)->function) & TRAIT_WAITS)
                tells[i] = true;
    }
    return tells;
}

uint8_t *stack_activities(struct team_places *places) {
    const struct profile *profile = places->profile;
    AUTO_FREE uint8_t *traits = memory_new(profile->functions.len, 1);
    AUTO_FREE uint8_t *states = memory_new(profile->stacks.len, 1);
    struct classifier classifier = {.places = places, .traits = traits, .states = states};
    /* Most profiles have no runtime, and then most stacks plainly work. */
    AUTO_FREE bool *tells = profile_has_runtimes(places) ? NULL : find_telling_frames(&classifier);
    const struct team_place plain = {.layer = LAYER_PROGRAM};
    for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++) {
        if (tells && !tells[profile->stacks.items[stack].frame])
            continue;
        const struct profile_frame *frame = profile_leaf(profile, stack);
        uint32_t holder = holder_of(profile, frame);
        if (frame->spin == SPIN_LOOP) {
            traits[holder] |= TRAIT_WAS_SPINNING;
            map_insert(&classifier.spinning_calls,
                       map_pair(profile->stacks.items[stack].parent, holder), NULL);
        }
        /* That tells a runtime's barriers also where they have no pause, or its file is gone. */
        struct team_place place = tells ? plain : team_place_of(places, stack);
        if (place.is_worker && !place.first_body && function_layer(places, holder) == LAYER_OPENMP)
            traits[holder] |= TRAIT_WAS_SPINNING;
    }
    uint8_t *activities = memory_new(profile->stacks.len, 1);
    for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        if (tells && !tells[profile->stacks.items[stack].frame] && !activities[parent])
            continue;
        const struct profile_frame *frame = profile_leaf(profile, stack);
        struct team_place place = tells ? plain : team_place_of(places, stack);
        states[stack] = (uint8_t)state_below(&classifier, states[parent], place, frame);
        /* Above the kernel's frames is the very instruction that was interrupted. */
        enum module_kind kind = profile->modules.items[frame->module].recorded->info.kind;
        bool interrupts = kind == MODULE_KERNEL || kind == MODULE_SYNTHETIC;
        if (place.is_worker && !place.first_body)
            activities[stack] = ACTIVITY_IDLE;
        else if (states[stack] == STATE_WAITS || is_in_spin_loop(&classifier, parent, frame))
            activities[stack] = place.layer == LAYER_MPI ? ACTIVITY_MPI_WAIT : ACTIVITY_SPIN;
        else if (interrupts)
            activities[stack] = activities[parent];
    }
    map_free(&classifier.spinning_calls);
    return activities;
}

bool profile_may_be_parallel(const struct profile *profile) {
    vec_for_each (thread, &profile->threads)
        if (thread->tid != profile->processes.items[thread->process].pid)
            return true;
    vec_for_each (frame, &profile->frames)
        if (frame->spin == SPIN_LOOP)
            return true;
    vec_for_each (function, &profile->functions)
        if (text_is_listed(profile_string(profile, function->plain_name), "*sched_yield PMPI_*"))
            return true;
    return false;
}

bool *functions_that_spin(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    if (selection->own || !(profile->events.items[selection->event].info.flags & EVENT_CPU_TIME) ||
        !profile_may_be_parallel(profile))
        return NULL;
    AUTO(team_places_free) struct team_places places = {.profile = profile};
    AUTO_FREE uint8_t *activities = stack_activities(&places);
    AUTO_FREE double *balances = memory_new(profile->functions.len, sizeof *balances);
    bool *spins = memory_new(profile->functions.len, sizeof *spins);
    vec_for_each (entry, &selection->stacks) {
        const struct profile_frame *leaf = profile_leaf(profile, entry->stack);
        uint32_t function =
            profile_place(profile, leaf, selection_first_level(selection, leaf))->function;
        balances[function] += (activities[entry->stack] ? 1 : -1) * (double)entry->amount.weight;
        spins[function] = balances[function] > 0;
    }
    return spins;
}
