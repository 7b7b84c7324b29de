#include "collect/target/attach.h"

#include "collect/setup_notes.h"
#include "events/refusal.h"
#include "track/process/proc.h"

#include <errno.h>
#include <unistd.h>

/* A thread that is born while its creator is not yet watched inherits nothing, so the threads are
 * listed again until no new one turns up. */
enum {
    PASS_LIMIT = 8
};

struct attaching {
    struct recorder *recorder;
    struct attachment_list *attached;
    struct map known_pids, known_tids;
    size_t forbidden; /* descendants that this user may not profile */
};

static void attaching_free(struct attaching *state) {
    map_free(&state->known_pids);
    map_free(&state->known_tids);
}

static bool is_new(struct map *known, uint32_t id) {
    bool added;
    map_insert(known, id, &added);
    return added;
}

static void add_process(struct attaching *state, uint32_t pid, bool was_named) {
    struct proc_status status;
    if (proc_read_status(pid, &status) && is_new(&state->known_pids, pid))
        vec_push(&state->attached->processes,
                 (struct attached_process){pid, was_named, false, status.started_ns, status.user_ns,
                                           status.system_ns});
}

static void add_descendants(struct attaching *state) {
    AUTO_VEC u32_vec pids = {0}, parents = {0};
    proc_list_processes(&pids);
    vec_for_each (pid, &pids) {
        struct proc_status status;
        bool counts = *pid != (uint32_t)getpid() && proc_read_status(*pid, &status);
        vec_push(&parents, counts ? status.parent_pid : 0);
    }
    for (size_t before = 0; before != state->known_pids.len;) {
        before = state->known_pids.len;
        for (size_t i = 0; i < pids.len; i++)
            if (map_find(&state->known_pids, parents.items[i]) &&
                !map_find(&state->known_pids, pids.items[i]))
                add_process(state, pids.items[i], false);
    }
}

static struct error *watch_process(struct attaching *state, const struct attached_process *process,
                                   bool is_first_pass, size_t *watched) {
    struct recorder *recorder = state->recorder;
    AUTO_VEC u32_vec tids = {0};
    proc_list_threads(process->pid, &tids);
    vec_for_each (tid, &tids) {
        if (!is_new(&state->known_tids, *tid))
            continue;
        recorder_drain(recorder);
        if (tracker_knows_thread(recorder_tracker(recorder), process->pid, *tid))
            continue; /* its fork was reported, so it has inherited the events */
        struct error *err = recorder_watch_thread(recorder, process->pid, *tid,
                                                  is_first_pass ? WATCH_NOW : WATCH_LATE);
        int cause = err ? err->errno_value : 0;
        bool is_forbidden = !process->was_named && (cause == EACCES || cause == EPERM);
        if (err && cause != ESRCH && !is_forbidden)
            return error_wrap(err, "cannot profile process %u", process->pid);
        error_free(err);
        state->forbidden += is_forbidden && *tid == process->pid;
        *watched += !cause;
    }
    return NULL;
}

static struct error *watch_all(struct attaching *state) {
    size_t watched = 1;
    for (int pass = 0; watched && pass < PASS_LIMIT; pass++) {
        watched = 0;
        add_descendants(state);
        vec_for_each (process, &state->attached->processes) {
            struct error *err = watch_process(state, process, pass == 0, &watched);
            if (err)
                return err;
        }
    }
    return NULL;
}

static struct error *add_named(struct attaching *state, const u32_vec *pids) {
    vec_for_each (pid, pids) {
        struct error *err = refusal_of_process(*pid);
        if (err)
            return err;
        uint64_t group;
        add_process(state, proc_status_number(*pid, "Tgid", &group) ? (uint32_t)group : *pid, true);
    }
    return NULL;
}

struct error *attach_find(const u32_vec *pids, struct attachment_list *attached) {
    AUTO(attaching_free) struct attaching state = {NULL, attached};
    struct error *err = add_named(&state, pids);
    if (!err)
        add_descendants(&state);
    return err;
}

struct error *attach(struct recorder *recorder, const u32_vec *pids,
                     struct attachment_list *attached) {
    AUTO(attaching_free) struct attaching state = {recorder, attached};
    struct error *err = add_named(&state, pids);
    err = err ? err : watch_all(&state);
    if (err)
        return err;
    /* Only now that all changes are reported is it safe to read the state that they change. */
    vec_for_each (process, &attached->processes) {
        recorder_drain(recorder);
        tracker_adopt(recorder_tracker(recorder), process->pid);
    }
    if (state.forbidden)
        write_note(recorder_writer(recorder), "children-forbidden", "record with sudo",
                   "%zu child processes were left out: they belong to another user",
                   state.forbidden);
    return NULL;
}

bool attach_check(struct attachment_list *attached, struct usage *usage) {
    bool any_runs = false;
    vec_for_each (process, &attached->processes) {
        struct proc_status status;
        if (process->is_gone || !proc_read_status(process->pid, &status) ||
            status.started_ns != process->started_ns) {
            process->is_gone = true;
            continue;
        }
        usage->user_ns += status.user_ns - process->user_ns;
        usage->system_ns += status.system_ns - process->system_ns;
        process->user_ns = status.user_ns;
        process->system_ns = status.system_ns;
        process->is_gone = status.has_ended;
        any_runs = any_runs || (process->was_named && !process->is_gone);
    }
    return any_runs;
}
