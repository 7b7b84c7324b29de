#include "collect/run.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/sampler/fast_timer.h"
#include "collect/setup_notes.h"
#include "track/process/proc.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK_INTERVAL (250 * MILLISECOND)
#define LONGEST_POLL_INTERVAL SECOND
#define HEAD_START (100 * MILLISECOND)

static struct error *start_command(struct run *run) {
    bool at_once = !run->plan->delay_ns;
    struct sampler *sampler = recorder_sampler(run->recorder);
    if (fast_timer_park(sampler, (uint32_t)run->launch.pid) && !launch_hand_over(&run->launch))
        fast_timer_unpark(sampler);
    struct error *err = sampler_watch(sampler, (uint32_t)run->launch.pid,
                                      at_once ? WATCH_SAMPLE_AT_EXEC : WATCH_AT_EXEC);
    if (err)
        return err;
    tracker_expect(recorder_tracker(run->recorder), (uint32_t)run->launch.pid);
    accounts_follow_command(&run->accounts, (uint32_t)run->launch.pid);
    if (at_once)
        recorder_start(run->recorder, false);
    return launch_release(&run->launch);
}

static struct error *start_cpus(struct run *run) {
    struct error *err = cpu_watch_start(&run->cpus, run->recorder);
    if (err)
        return err;
    /* The recorder starts out ahead of the samples, unless there are very many processes. */
    for (uint64_t end = clock_now() + HEAD_START;
         clock_now() < end && tracker_work(recorder_tracker(run->recorder));)
        recorder_drain(run->recorder);
    if (!run->plan->delay_ns)
        recorder_start(run->recorder, true);
    return run->plan->command ? launch_release(&run->launch) : NULL;
}

struct error *run_prepare(struct run *run, const struct plan *plan, const char *path) {
    *run =
        (struct run){plan, .signals = {-1, .witness_channel = -1}, .output.fd = -1, .steering = -1};
    sigprocmask(SIG_SETMASK, NULL, &run->signals.old_mask);
    reserve_standard_descriptors();
    run->recorder = recorder_new(plan);
    bool launches = plan->command;
    struct error *err =
        launches ? launch_prepare(&run->launch, plan->command, recorder_environment(run->recorder),
                                  destination_is_stdout(path))
                 : NULL;
    err = err ? err : signals_open(&run->signals, launches);
    err = err ? err : destination_open(&run->output, path);
    if (err)
        return err;
    int fd = destination_spool(&run->output);
    err = recorder_open(run->recorder, fd, run->output.spool);
    if (!err)
        tracker_excuse_mount(recorder_tracker(run->recorder), run->output.fd);
    return err;
}

/* Of the threads, only the first of each process and the one that was sampled last are read. So the
 * cost does not grow with their number, and the busy ones count most. */
static void poll_accounts(struct run *run) {
    struct usage *usage = recorder_usage(run->recorder);
    if (run->plan->target > TARGET_PROCESSES)
        return;
    if (run->accounts.command && run->launch.pid)
        accounts_poll_process(&run->accounts, run->accounts.command, usage);
    vec_for_each (process, &run->attached.processes)
        if (process->was_named && !process->is_gone)
            accounts_poll_process(&run->accounts, process->pid, usage);
    accounts_poll_thread(&run->accounts, recorder_progress(run->recorder).latest_tid, usage);
}

struct error *run_begin(struct run *run) {
    const struct plan *plan = run->plan;
    struct error *err = plan_is_per_cpu(plan) ? start_cpus(run)
                        : plan->command       ? start_command(run)
                                              : attach(run->recorder, &plan->pids, &run->attached);
    if (!err && !plan->command)
        poll_accounts(run);
    run->began = clock_now();
    run->sample_from = run->began + plan->delay_ns;
    run->next_check = clock_now() + CHECK_INTERVAL;
    if (!err && !plan->delay_ns && !recorder_progress(run->recorder).has_started)
        recorder_start(run->recorder, true);
    return err ? err : destination_publish(&run->output);
}

struct error *run_start(struct run *run, const struct plan *plan, const char *path) {
    struct error *err = run_prepare(run, plan, path);
    return err ? err : run_begin(run);
}

/* With a command, what a signal does is for the command to decide. */
static bool is_interrupted(struct run *run) {
    for (struct caught_signal caught; signals_next(&run->signals, &caught);) {
        signals_pass_on(&caught, run->launch.pid);
        bool is_under_nohup = caught.number == SIGHUP && caught.was_ignored;
        if (!run->plan->command && !is_under_nohup) {
            run->end = (struct run_end){END_INTERRUPTED, (uint64_t)caught.number};
            return true;
        }
    }
    return false;
}

static bool command_has_ended(struct run *run) {
    if (!launch_has_ended(&run->launch))
        return false;
    poll_accounts(run);
    if (!launch_reap(&run->launch))
        return false;
    int status = run->launch.wait_status;
    run->end = WIFSIGNALED(status) ? (struct run_end){END_SIGNALED, (uint64_t)WTERMSIG(status)}
                                   : (struct run_end){END_EXITED, (uint64_t)WEXITSTATUS(status)};
    if (run->plan->target != TARGET_COMMAND)
        return true;
    recorder_usage(run->recorder)->user_ns = timeval_ns(run->launch.usage.ru_utime);
    recorder_usage(run->recorder)->system_ns = timeval_ns(run->launch.usage.ru_stime);
    recorder_usage(run->recorder)->page_faults = (uint64_t)run->launch.usage.ru_minflt;
    recorder_usage(run->recorder)->peak_pages =
        (uint64_t)run->launch.usage.ru_maxrss * 1024 / (uint64_t)sysconf(_SC_PAGESIZE);
    return true;
}

/* The kernel takes the events away from a process that gains privileges, and reports an exit. */
static void check_command(struct run *run) {
    uint32_t pid = (uint32_t)run->launch.pid;
    struct proc_status status;
    if (!proc_read_status(pid, &status))
        return;
    recorder_usage(run->recorder)->user_ns = status.user_ns;
    recorder_usage(run->recorder)->system_ns = status.system_ns;
    if (status.is_exiting || run->command_escaped ||
        !tracker_saw_exit(recorder_tracker(run->recorder), pid))
        return;
    run->command_escaped = true;
    write_note(recorder_writer(run->recorder), "setuid", "sudo scorch record -- COMMAND",
               "%s is setuid or has capabilities, so the kernel stopped sampling it", status.name);
}

/* Each reading of /proc costs as much as ten samples, so they grow rarer as the command runs on. */
static void poll_command(struct run *run, uint64_t now) {
    bool may_have_escaped =
        !run->command_escaped &&
        tracker_saw_exit(recorder_tracker(run->recorder), (uint32_t)run->launch.pid);
    if (now < run->next_poll && !may_have_escaped)
        return;
    uint64_t half_age = (now - run->began) / 2;
    run->next_poll = now + (half_age < LONGEST_POLL_INTERVAL ? half_age : LONGEST_POLL_INTERVAL);
    poll_accounts(run);
    check_command(run);
}

static bool targets_remain(struct run *run, uint64_t now) {
    if (run->plan->target == TARGET_COMMAND) {
        poll_command(run, now);
        return true;
    }
    poll_accounts(run);
    run->end = (struct run_end){END_TARGETS_GONE};
    if (plan_is_per_cpu(run->plan))
        return cpu_watch_check(&run->cpus, run->recorder);
    return attach_check(&run->attached, recorder_usage(run->recorder));
}

static uint64_t earlier(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t stop_time(const struct run *run) {
    bool is_limited = run->plan->duration_ns && recorder_progress(run->recorder).has_started;
    return is_limited ? recorder_progress(run->recorder).start_time + run->plan->duration_ns
                      : UINT64_MAX;
}

static bool has_ended(struct run *run, uint64_t now) {
    if (is_interrupted(run) || (run->plan->command && command_has_ended(run)))
        return true;
    if (now < earlier(run->next_check, stop_time(run)))
        return false;
    run->next_check = now + CHECK_INTERVAL;
    if (!targets_remain(run, now))
        return true;
    run->end = (struct run_end){END_DURATION};
    return now >= stop_time(run);
}

static enum sampling_state sampling_state(const struct run *run) {
    struct recorder_progress progress = recorder_progress(run->recorder);
    if (!progress.has_started)
        return run->sample_from >= DELAY_UNTIL_RESUMED ? SAMPLING_PAUSED : SAMPLING_DELAYED;
    return progress.is_paused ? SAMPLING_PAUSED : SAMPLING_ON;
}

struct error *run_step(struct run *run, int wake_fd) {
    struct recorder *recorder = run->recorder;
    uint64_t now = clock_now();
    if (sampling_state(run) == SAMPLING_DELAYED && now >= run->sample_from)
        recorder_start(recorder, true);
    run->is_over = has_ended(run, now);
    uint64_t change = recorder_progress(recorder).has_started ? stop_time(run) : run->sample_from;
    return run->is_over ? NULL
                        : recorder_run_until(recorder, earlier(run->next_check, change), wake_fd);
}

static struct error *finish(struct run *run) {
    struct recorder *recorder = run->recorder;
    bool command_ended = run->plan->target == TARGET_COMMAND && !run->launch.pid;
    recorder_drain(recorder);
    if (run->plan->target == TARGET_COMMAND && !command_ended)
        poll_command(run, run->next_poll);
    size_t left_running = command_ended ? tracker_running_processes(recorder_tracker(recorder)) : 0;
    if (left_running && !recorder_usage(recorder)->lost_records)
        write_note(recorder_writer(recorder), "left-running",
                   "attach to a daemon with `scorch record -p PID`",
                   "the recording ended with the command, which left %zu %s running", left_running,
                   left_running == 1 ? "process" : "processes");
    if (!recorder_progress(recorder).has_started && sampling_state(run) == SAMPLING_PAUSED)
        write_note(recorder_writer(recorder), "never-resumed",
                   "scorch control resume, while it runs",
                   "the run was paused from start to end, so nothing was sampled");
    else if (!recorder_progress(recorder).has_started)
        write_note(recorder_writer(recorder), "ended-in-delay", "a shorter --delay",
                   "the run ended before the delay did, so nothing was sampled");
    /* Events end before the kernel has taken a process apart; its own accounts include that. */
    uint64_t accounted =
        command_ended && !run->plan->delay_ns && !run->plan->cpus.len
            ? recorder_usage(recorder)->user_ns + recorder_usage(recorder)->system_ns
            : 0;
    return recorder_finish(recorder, &run->end, accounted);
}

struct error *run_finish(struct run *run, struct error *err) {
    err = err ? err : finish(run);
    recorder_close_events(run->recorder);
    destination_finish(&run->output);
    if (!err && run->launch.pid && run->plan->terminate_command)
        kill(run->launch.pid, SIGTERM);
    if (!run->launch.pid)
        signals_close(&run->signals);
    return err;
}

struct steering_reply run_steer(struct run *run, enum steer steer) {
    struct recorder *recorder = run->recorder;
    bool is_pause = steer == STEER_PAUSE;
    if (steer == STEER_STOP || steer == STEER_QUIT) {
        run->end = (struct run_end){END_REQUESTED};
        run->is_over = true;
    } else if (is_pause || steer == STEER_RESUME) {
        if (recorder_progress(recorder).has_started)
            recorder_pause(recorder, is_pause);
        else if (is_pause)
            run->sample_from = DELAY_UNTIL_RESUMED;
        else
            recorder_start(recorder, true);
    }
    return (struct steering_reply){.state = run->is_over ? SAMPLING_OVER : sampling_state(run),
                                   .samples = recorder_progress(recorder).samples};
}

/* A descriptor that is readable when either is, or -1. */
static int either(int one, int other) {
    int poller = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event readable = {EPOLLIN};
    if (epoll_ctl(poller, EPOLL_CTL_ADD, one, &readable) != 0 ||
        epoll_ctl(poller, EPOLL_CTL_ADD, other, &readable) != 0)
        file_close(&poller);
    return poller;
}

void run_listen(struct run *run) {
    run->steering = steering_listen(run->output.fd);
}

struct error *run_record(struct run *run, const struct run_observer *observer) {
    AUTO_CLOSE int listener = file_take(&run->steering);
    AUTO_CLOSE int wake_fd = either(run->signals.fd, listener);
    struct steering_request request = {0};
    struct error *err = NULL;
    while (!err && !run->is_over) {
        if (clock_now() >= run->next_check)
            observer->tick(observer->context, run->recorder);
        err = run_step(run, wake_fd >= 0 ? wake_fd : run->signals.fd);
        if (err || run->is_over || !steering_receive(listener, run->output.fd, &request))
            continue;
        struct steering_reply reply = run_steer(run, request.steer);
        if (run->is_over)
            break; /* a request to stop is answered only once the file is complete */
        steering_answer(listener, &request, reply);
        request = (struct steering_request){0};
    }
    err = run_finish(run, err);
    steering_answer(listener, &request, (struct steering_reply){.state = SAMPLING_OVER});
    return err;
}

bool run_command_is_running(struct run *run) {
    return run->launch.channel < 0 && !launch_reap(&run->launch);
}

int run_wait(struct run *run) {
    while (run_command_is_running(run)) {
        poll(&(struct pollfd){run->signals.fd, POLLIN}, 1, -1);
        for (struct caught_signal caught; signals_next(&run->signals, &caught);)
            signals_pass_on(&caught, run->launch.pid);
    }
    return launch_exit_status(&run->launch);
}

void run_close(struct run *run) {
    accounts_free(&run->accounts);
    launch_abandon(&run->launch);
    recorder_free(TAKE(run->recorder));
    destination_close(&run->output);
    signals_close(&run->signals);
    vec_free(&run->attached.processes);
    cpu_watch_free(&run->cpus);
}
