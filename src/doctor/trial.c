#include "doctor/trial.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/target/attach.h"
#include "count/counters.h"
#include "probes/accesses/probe.h"
#include "recording/recording.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The child says when it is ready, waits for the word to start, sends its account of the work, and
 * stays until the channel closes, so that its counters and mappings can still be read. */
struct subject {
    pid_t pid;
    int channel;
};

static _Noreturn void be_subject(const struct trial *trial, struct playground *ground,
                                 int channel) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    workload_prepare(trial->workload, ground);
    char word = 0;
    if (send(channel, &word, 1, 0) != 1 || recv(channel, &word, 1, 0) != 1)
        _exit(EXIT_FAILURE);
    struct work_done done = workload_run(trial->workload, ground, trial->cpu_ns);
    send(channel, &done, sizeof done, 0);
    recv(channel, &word, 1, 0);
    _exit(EXIT_SUCCESS);
}

static struct error *subject_hear(const struct subject *subject, void *message, size_t size) {
    return recv(subject->channel, message, size, 0) == (ssize_t)size
               ? NULL
               : error_new("the workload's process ended early");
}

static struct error *subject_start(struct subject *subject, const struct trial *trial,
                                   struct playground *ground) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno(errno, "cannot make a channel to the workload");
    *subject = (struct subject){.pid = fork(), .channel = ends[0]};
    if (subject->pid == 0) {
        close(ends[0]);
        be_subject(trial, ground, ends[1]);
    }
    struct error *err = subject->pid < 0 ? error_errno(errno, "cannot start a process") : NULL;
    close(ends[1]);
    return err ? err : subject_hear(subject, &(char){0}, 1);
}

static void subject_release(const struct subject *subject) {
    send(subject->channel, "", 1, MSG_NOSIGNAL);
}

static void subject_end(struct subject *subject) {
    file_close(&subject->channel);
    if (subject->pid > 0)
        waitpid(subject->pid, NULL, 0);
}

static double sharing_scale(uint64_t enabled_ns, uint64_t running_ns) {
    return running_ns && running_ns < enabled_ns ? (double)enabled_ns / (double)running_ns : 1;
}

static void add_event(struct evidence *evidence, const struct planned_event *event, double count) {
    vec_push(&evidence->events,
             (struct observed_event){
                 .name = event->name, .unit = event->unit, .flags = event->flags, .count = count});
}

static struct error *count(const struct plan *plan, const struct subject *subject,
                           struct evidence *evidence) {
    AUTO(counters_close) struct counters counters;
    struct error *err = counters_open(&counters, plan);
    err = err ? err : counters_watch(&counters, (uint32_t)subject->pid, false);
    if (err)
        return err;
    counters_enable(&counters, true);
    subject_release(subject);
    err = subject_hear(subject, &evidence->done, sizeof evidence->done);
    AUTO_VEC count_vec counts = counters_read(&counters);
    for (size_t i = 0; i < counts.len; i++)
        add_event(evidence, &plan->events.items[i],
                  (double)counts.items[i].value *
                      sharing_scale(counts.items[i].enabled_ns, counts.items[i].running_ns));
    return err;
}

/* Where this program is, in a recording of its child. */
struct own_code {
    uint64_t module; /* its id */
    uint64_t bias;   /* from an address as its symbols count to one in memory */
};

static enum routine routine_of(const struct recording *recording, struct own_code own,
                               uint32_t stack) {
    if (stack < STACK_END_COUNT)
        return ROUTINE_ELSEWHERE;
    const struct recorded_frame *frame =
        &recording->frames.items[recording->stacks.items[stack].frame];
    const struct recorded_module *module = &recording->modules.items[frame->module];
    uint64_t address;
    if (module->info.kind == MODULE_KERNEL)
        return ROUTINE_KERNEL;
    if (module->id != own.module ||
        !segments_address(&module->info.segments, frame->offset, &address))
        return ROUTINE_ELSEWHERE;
    enum routine routine = routine_at(address + own.bias);
    return routine == ROUTINE_KERNEL ? ROUTINE_ELSEWHERE : routine;
}

static void add_access(struct observed_sample *sample, const struct access *access,
                       uint64_t event_flags, const struct playground *ground) {
    sample->has_address = access_has_address(access);
    sample->object = playground_object_at(ground, access->address);
    sample->operation = data_source_operation(access->source, event_flags);
    sample->level = data_source_decode(access->source).level;
    sample->latency = access->latency;
}

static void add_samples(const struct recording *recording, struct own_code own,
                        const struct playground *ground, struct evidence *evidence) {
    const struct samples *samples = &recording->samples;
    for (size_t i = 0; i < samples->len; i++) {
        const struct event_usage *usage = &recording->usage.events.items[samples->event[i]];
        uint32_t caller = recording->stacks.items[samples->stack[i]].parent;
        vec_push(&evidence->samples,
                 (struct observed_sample){
                     .event = samples->event[i],
                     .weight = (double)recording_sample_weight(recording, i) *
                               sharing_scale(usage->enabled_ns, usage->running_ns),
                     .routine = routine_of(recording, own, samples->stack[i]),
                     .has_right_caller = routine_of(recording, own, caller) == ROUTINE_DRIVER,
                 });
    }
    vec_for_each (access, &recording->accesses)
        if (access->sample != NO_SAMPLE)
            add_access(&evidence->samples.items[access->sample], access,
                       recording->events.items[samples->event[access->sample]].flags, ground);
}

static struct error *record_into(int fd, struct recorder *recorder, const struct plan *plan,
                                 const struct subject *subject, struct own_code *own,
                                 struct evidence *evidence) {
    struct attachment_list attached = {0};
    struct error *err = recorder_open(recorder, fd, NULL);
    err = err ? err : attach(recorder, &plan->pids, &attached);
    vec_free(&attached.processes);
    if (err)
        return err;
    uint64_t in_memory = (uintptr_t)workload_run, in_file;
    if (!tracker_module_below(recorder_tracker(recorder), (uint32_t)subject->pid, in_memory,
                              &own->module, &in_file))
        return error_new("cannot read this program's own file");
    own->bias = in_memory - in_file;
    recorder_start(recorder, true);
    subject_release(subject);
    err = recorder_run_until(recorder, UINT64_MAX, subject->channel);
    err = err ? err : subject_hear(subject, &evidence->done, sizeof evidence->done);
    err = err ? err : recorder_finish(recorder, &(struct run_end){0}, 0);
    for (size_t i = 0; i < recorder_sampler(recorder)->events.len; i++) {
        const struct event_usage *usage = &recorder_usage(recorder)->events.items[i];
        add_event(evidence, &recorder_sampler(recorder)->events.items[i],
                  (double)usage->count * sharing_scale(usage->enabled_ns, usage->running_ns));
    }
    return err;
}

static struct error *sample(const struct plan *plan, const struct subject *subject,
                            const struct playground *ground, struct evidence *evidence) {
    AUTO_CLOSE int fd = memfd_create("scorch-self-test", MFD_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot make a file in memory");
    struct own_code own = {0};
    AUTO(file_unmap) struct span file = {0};
    struct recording *recording = NULL;
    struct recorder *recorder = recorder_new(plan);
    struct error *err = record_into(fd, recorder, plan, subject, &own, evidence);
    recorder_free(recorder);
    err = err ? err : file_map(fd, &file);
    err = err ? err : recording_parse(file, &recording);
    if (err)
        return err;
    add_samples(recording, own, ground, evidence);
    recording_free(recording);
    return NULL;
}

struct error *trial_run(const struct trial *trial, struct evidence *evidence) {
    *evidence = (struct evidence){0};
    AUTO(playground_close) struct playground ground;
    AUTO(subject_end) struct subject subject = {.channel = -1};
    struct error *err = playground_open(&ground);
    err = err ? err : subject_start(&subject, trial, &ground);
    if (err)
        return err;
    uint32_t pid = (uint32_t)subject.pid;
    struct plan plan = {
        .target = TARGET_PROCESSES,
        .pids = {.items = &pid, .len = 1},
        .events = *trial->events,
        .frequency = trial->frequency,
    };
    if (!trial->frequency)
        return count(&plan, &subject, evidence);
    struct access_settings settings = {.decode_site = trial->decode_site};
    if (trial->events->items[0].flags & EVENT_ANY_ADDRESSES)
        plan_add_probe(&plan, &access_probe, &settings);
    err = sample(&plan, &subject, &ground, evidence);
    vec_free(&plan.probes);
    return err;
}

void evidence_free(struct evidence *evidence) {
    vec_free(&evidence->events);
    vec_free(&evidence->samples);
}
