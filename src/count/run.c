#include "count/run.h"

#include "base/clock.h"
#include "collect/target/attach.h"
#include "collect/target/launch.h"
#include "collect/target/signals.h"
#include "machine/system.h"
#include "track/process/proc.h"

#include <errno.h>
#include <poll.h>

#define CHECK_INTERVAL (50 * MILLISECOND)

static const int changed_signals[] = {SIGPIPE, SIGXFSZ, SIGCHLD};

struct counting {
    const struct plan *plan;
    const struct count_observer *observer;
    struct count_result *result;
    struct launch launch;
    struct signals signals;
    struct counters counters;
    struct attachment_list attached;
    struct usage usage;
    uint64_t start, interval_start;
    count_vec before_interval;

    struct sigaction old_actions[ARRAY_LEN(changed_signals)];
    struct rlimit old_open_files, old_locked_memory;
};

static void counting_close(struct counting *run) {
    launch_abandon(&run->launch);
    counters_close(&run->counters);
    signals_close(&run->signals);
    vec_free(&run->attached.processes);
    vec_free(&run->before_interval);
    for (size_t i = 0; run->plan->command && i < ARRAY_LEN(changed_signals); i++)
        sigaction(changed_signals[i], &run->old_actions[i], NULL);
    setrlimit(RLIMIT_NOFILE, &run->old_open_files);
    setrlimit(RLIMIT_MEMLOCK, &run->old_locked_memory);
}

static struct error *watch_process(struct counting *run, const struct attached_process *process,
                                   const u32_vec *tids) {
    vec_for_each (tid, tids) {
        struct error *err = counters_watch(&run->counters, *tid, false);
        int cause = err ? err->errno_value : 0;
        bool is_forbidden = !process->was_named && (cause == EACCES || cause == EPERM);
        if (err && cause != ESRCH && !is_forbidden)
            return error_wrap(err, "cannot count process %u", process->pid);
        error_free(err);
        run->result->left_out += is_forbidden && *tid == process->pid;
    }
    return NULL;
}

/* A process's threads are listed once: one that is born later may have inherited the counters, and
 * would be counted twice. */
static struct error *watch_processes(struct counting *run) {
    struct error *err = attach_find(&run->plan->pids, &run->attached);
    for (size_t i = 0; !err && i < run->attached.processes.len; i++) {
        AUTO_VEC u32_vec tids = {0};
        proc_list_threads(run->attached.processes.items[i].pid, &tids);
        err = watch_process(run, &run->attached.processes.items[i], &tids);
    }
    return err;
}

static struct error *watch_threads(struct counting *run) {
    vec_for_each (tid, &run->plan->tids) {
        struct error *err = counters_watch(&run->counters, *tid, false);
        if (err)
            return error_wrap(err, "cannot count thread %u", *tid);
    }
    return NULL;
}

static bool threads_remain(const struct counting *run) {
    struct proc_status status;
    vec_for_each (tid, &run->plan->tids)
        if (proc_read_status(*tid, &status) && !status.is_exiting)
            return true;
    return false;
}

static struct error *start(struct counting *run) {
    const struct plan *plan = run->plan;
    struct error *err =
        plan->command ? launch_prepare(&run->launch, plan->command, NULL, false) : NULL;
    err = err ? err : signals_open(&run->signals, plan->command);
    system_raise_limits();
    err = err ? err : counters_open(&run->counters, plan);
    if (!err && plan->target == TARGET_COMMAND)
        err = counters_watch(&run->counters, (uint32_t)run->launch.pid, true);
    if (!err && plan->target == TARGET_PROCESSES)
        err = plan->tids.len ? watch_threads(run) : watch_processes(run);
    if (err)
        return err;
    if (plan->target != TARGET_COMMAND) {
        attach_check(&run->attached, &(struct usage){0});
        counters_enable(&run->counters, true);
    }
    vec_resize(&run->before_interval, plan->events.len);
    run->start = run->interval_start = clock_now();
    return plan->command ? launch_release(&run->launch) : NULL;
}

static bool has_ended(struct counting *run) {
    for (struct caught_signal caught; signals_next(&run->signals, &caught);) {
        signals_pass_on(&caught, run->launch.pid);
        run->result->was_interrupted |= caught.number != SIGHUP || !caught.was_ignored;
    }
    if (run->plan->command)
        return launch_reap(&run->launch);
    bool remains = plan_is_per_cpu(run->plan) ? cpu_target_exists(&run->counters.target)
                   : run->plan->tids.len      ? threads_remain(run)
                                              : attach_check(&run->attached, &run->usage);
    return !remains || run->result->was_interrupted;
}

static uint64_t growth(uint64_t now, uint64_t before) {
    return now > before ? now - before : 0;
}

static void inspect(const struct counting *run) {
    if (run->observer->inspect)
        run->observer->inspect(run->observer->context, &run->counters);
}

static bool end_interval(struct counting *run, uint64_t now) {
    AUTO_VEC count_vec counts = counters_read(&run->counters);
    for (size_t i = 0; i < counts.len; i++) {
        struct count total = counts.items[i], before = run->before_interval.items[i];
        counts.items[i] = (struct count){growth(total.value, before.value),
                                         growth(total.enabled_ns, before.enabled_ns),
                                         growth(total.running_ns, before.running_ns)};
        run->before_interval.items[i] = total;
    }
    struct count_result part = {counts, now - run->interval_start};
    run->interval_start = now;
    inspect(run);
    return run->observer->interval(run->observer->context, &part, now - run->start);
}

static void wait_until(const struct counting *run, uint64_t deadline) {
    uint64_t wait = growth(deadline, clock_now());
    /* A command's end comes as a signal; that of other targets has to be looked for. */
    uint64_t longest = run->plan->command ? 1000 * SECOND : CHECK_INTERVAL;
    wait = wait < longest ? wait : longest;
    ppoll(&(struct pollfd){run->signals.fd, POLLIN}, 1,
          &(struct timespec){(time_t)(wait / SECOND), (long)(wait % SECOND)}, NULL);
}

/* False if the observer wants no more. */
static bool count_until_end(struct counting *run) {
    uint64_t interval = run->observer->interval_ns;
    uint64_t stop = run->plan->duration_ns ? run->start + run->plan->duration_ns : UINT64_MAX;
    uint64_t next = interval ? run->start + interval : UINT64_MAX;
    while (!has_ended(run)) {
        uint64_t now = clock_now();
        if (now >= stop)
            break;
        if (now >= next && !end_interval(run, now))
            return false;
        if (now >= next)
            next += (now - next) / interval * interval + interval;
        wait_until(run, next < stop ? next : stop);
    }
    return true;
}

static void finish(struct counting *run, bool is_observed) {
    struct count_result *result = run->result;
    uint64_t now = clock_now();
    counters_enable(&run->counters, false);
    if (is_observed && run->observer->interval_ns)
        end_interval(run, now);
    else if (is_observed)
        inspect(run);
    result->counts = counters_read(&run->counters);
    result->elapsed_ns = now - run->start;
    bool command_ended = run->plan->target == TARGET_COMMAND && !run->launch.pid;
    result->has_cpu_times =
        !run->plan->cpus.len && (command_ended || run->plan->target == TARGET_PROCESSES);
    result->user_ns = command_ended ? timeval_ns(run->launch.usage.ru_utime) : run->usage.user_ns;
    result->system_ns =
        command_ended ? timeval_ns(run->launch.usage.ru_stime) : run->usage.system_ns;
    while (run->plan->command && !has_ended(run))
        wait_until(run, UINT64_MAX);
    result->exit_status = launch_exit_status(&run->launch);
}

struct error *count_run(const struct plan *plan, const struct count_observer *observer,
                        struct count_result *result) {
    *result = (struct count_result){0};
    AUTO(counting_close)
    struct counting run = {plan, observer, result, .signals = {-1, .witness_channel = -1}};
    sigprocmask(SIG_SETMASK, NULL, &run.signals.old_mask);
    for (size_t i = 0; i < ARRAY_LEN(changed_signals); i++)
        sigaction(changed_signals[i], NULL, &run.old_actions[i]);
    getrlimit(RLIMIT_NOFILE, &run.old_open_files);
    getrlimit(RLIMIT_MEMLOCK, &run.old_locked_memory);
    struct error *err = start(&run);
    if (!err)
        finish(&run, count_until_end(&run));
    return err;
}
