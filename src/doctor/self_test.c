#include "doctor/self_test.h"

#include "base/clock.h"
#include "base/file.h"
#include "doctor/known_answers.h"
#include "events/check.h"
#include "events/refusal.h"
#include "events/topdown.h"
#include "machine/system.h"
#include "probes/accesses/plan.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FREQUENCY = 999, /* the default of `record` */
    /* The quick form has little time, and few operations of its loop are the load that misses. */
    MEMORY_FREQUENCY = 4999,
    QUICK_MS = 200,
    PATIENCE = 40, /* times a trial's CPU time: enough for a crowded or emulated machine */
    FINDING_SIZE = 400,
};

/* Appends the method's events, or says why the machine lacks it. */
typedef struct error *method_planner(const struct event_catalog *catalog,
                                     const struct self_test *test, planned_event_vec *events);

struct method {
    const char *name;
    const char *events; /* as for -e; or NULL, with a planner */
    method_planner *plan;
    enum workload workload;
    unsigned cpu_ms;
    bool only_counts;
    known_answer *answer;
    const char *instead; /* what to do if it is wrong */
};

static struct error *plan_timer(const struct event_catalog *catalog, const struct self_test *test,
                                planned_event_vec *events) {
    vec_push(events, event_timer());
    return NULL;
}

static struct error *plan_precise(const struct event_catalog *catalog, const struct self_test *test,
                                  planned_event_vec *events) {
    /* ARM's driver takes the request, and samples as it always does. */
    if (system_kernel_arch()->id != ARCH_X86_64)
        return error_new("only x86-64 processors sample cycles precisely");
    return events_parse(catalog, "cycles:pp", events);
}

static struct error *plan_top_down(const struct event_catalog *catalog,
                                   const struct self_test *test, planned_event_vec *events) {
    struct processor processor = processor_here();
    struct error *err = topdown_plan(catalog, &processor, events);
    if (!err && vec_last(events)->is_optional)
        return error_new("this machine has no top-down events that Scorch knows");
    return err;
}

static void set_memory_rates(planned_event_vec *events) {
    vec_for_each (event, events) {
        event->frequency = MEMORY_FREQUENCY;
        event->period = 0;
    }
}

static struct error *plan_measured(const struct event_catalog *catalog,
                                   const struct self_test *test, planned_event_vec *events) {
    struct error *err = memory_working_events(catalog, events);
    set_memory_rates(events);
    return err;
}

static struct error *plan_estimated(const struct event_catalog *catalog,
                                    const struct self_test *test, planned_event_vec *events) {
    if (system_kernel_arch()->id != ARCH_X86_64)
        return error_new("addresses are estimated only on x86-64");
    if (!test->decode_site)
        return error_new("the collector has no disassembler");
    vec_push(events, event_timer());
    vec_last(events)->flags |= EVENT_ESTIMATED_ADDRESSES;
    return NULL;
}

#define NOT_THE_EVENT(name) "do not rely on -e " name " here; -e cpu-clock needs no counter"

static const struct method methods[] = {
    {.name = "timer",
     .plan = plan_timer,
     .workload = WORKLOAD_SPLIT,
     .cpu_ms = 1500,
     .answer = answer_time_split,
     .instead = "run the test again when the machine is quiet: a virtual one gets no samples while "
                "its host holds it up"},
    {.name = "cycles",
     .events = "cycles",
     .workload = WORKLOAD_SPLIT,
     .cpu_ms = 1200,
     .answer = answer_time_split,
     .instead = NOT_THE_EVENT("cycles")},
    {.name = "precise-cycles",
     .plan = plan_precise,
     .workload = WORKLOAD_SPLIT,
     .cpu_ms = 1000,
     .answer = answer_time_split,
     .instead = "leave :p and :P out of the names of events"},
    {.name = "counting",
     .events = "instructions:u",
     .workload = WORKLOAD_SPLIT,
     .cpu_ms = 200,
     .only_counts = true,
     .answer = answer_instruction_count,
     .instead = "do not rely on the counts of hardware events in `scorch stat` here"},
    {.name = "instructions",
     .events = "instructions:u",
     .workload = WORKLOAD_SPLIT,
     .cpu_ms = 800,
     .answer = answer_instruction_split,
     .instead = NOT_THE_EVENT("instructions")},
    {.name = "branch-misses",
     .events = "branch-misses:u",
     .workload = WORKLOAD_BRANCHES,
     .cpu_ms = 600,
     .answer = answer_branch_misses,
     .instead = NOT_THE_EVENT("branch-misses")},
    {.name = "cache-misses",
     .events = "cache-misses:u",
     .workload = WORKLOAD_MISSES,
     .cpu_ms = 1200,
     .answer = answer_cache_misses,
     .instead = NOT_THE_EVENT("cache-misses")},
    {.name = "cycle-ratio",
     .events = "cycles:u,instructions:u",
     .workload = WORKLOAD_STALLS,
     .cpu_ms = 700,
     .answer = answer_cycles_per_instruction,
     .instead = "do not rely on -A uarch here"},
    {.name = "top-down",
     .plan = plan_top_down,
     .workload = WORKLOAD_STALLS,
     .cpu_ms = 1500,
     .answer = answer_top_down,
     .instead = "do not rely on the top-down shares of -A uarch here"},
    {.name = "memory-hardware",
     .plan = plan_measured,
     .workload = WORKLOAD_ACCESSES,
     .cpu_ms = 600,
     .answer = answer_measured_addresses,
     .instead = "do not give --memory-method hardware here"},
    {.name = "memory-estimate",
     .plan = plan_estimated,
     .workload = WORKLOAD_MISSES,
     .cpu_ms = 800,
     .answer = answer_estimated_addresses,
     .instead = "do not rely on the estimated shares of -A memory here"},
};

struct outcome {
    enum trust trust;
    char finding[FINDING_SIZE];
};

__attribute__((format(printf, 2, 3))) static struct outcome outcome_of(enum trust trust,
                                                                       const char *format, ...) {
    struct outcome outcome = {.trust = trust};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outcome.finding, sizeof outcome.finding, format, arguments);
    va_end(arguments);
    return outcome;
}

/* Frees the error. */
static struct outcome outcome_of_error(enum trust trust, struct error *err) {
    struct outcome outcome = outcome_of(trust, "%s", err->message);
    error_free(err);
    return outcome;
}

static struct outcome judge(known_answer *answer, const struct trial *trial) {
    AUTO(evidence_free) struct evidence evidence;
    struct error *err = trial_run(trial, &evidence);
    if (err)
        return outcome_of_error(TRUST_UNTESTED, err);
    AUTO(buffer_free) struct buffer finding = {0};
    bool agrees = answer(&evidence, &finding);
    return outcome_of(agrees ? TRUST_TRUSTED : TRUST_WRONG, "%s", buffer_string(&finding));
}

/* False if this kind of core lacks the events, or this process may not run there. */
static bool move_to(const struct pmu *cores, const cpu_set_t *allowed,
                    const planned_event_vec *events) {
    vec_for_each (event, events)
        if (!(event->flags & EVENT_ONLY_STORES) && !event_on_cpu(event, cores->cpus[0], NULL))
            return false;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (size_t i = 0; i < cores->cpu_count; i++)
        CPU_SET(cores->cpus[i], &cpus);
    CPU_AND(&cpus, &cpus, allowed);
    return sched_setaffinity(0, sizeof cpus, &cpus) == 0;
}

/* Each kind of a hybrid processor's cores has counters of its own, which may be wrong alone. */
static struct outcome judge_on_each_kind(known_answer *answer, const struct trial *trial,
                                         const struct pmus *pmus) {
    cpu_set_t allowed;
    if (pmus->kinds_of_core < 2 || !trial->events->items->home_count ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return judge(answer, trial);
    struct outcome outcome = outcome_of(TRUST_UNTESTED, "this process may not run on its cores");
    vec_for_each (cores, pmus) {
        if (!cores->is_core || !cores->cpu_count || !move_to(cores, &allowed, trial->events))
            continue;
        struct outcome there = judge(answer, trial);
        outcome = outcome_of(there.trust, "on %s, %s", cores->name, there.finding);
        if (outcome.trust != TRUST_TRUSTED)
            break;
    }
    return outcome;
}

static struct outcome judge_in_child(known_answer *answer, const struct trial *trial,
                                     const struct pmus *pmus) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return outcome_of_error(TRUST_UNTESTED, error_errno(errno, "cannot make a channel"));
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t child = fork();
    if (child < 0)
        return outcome_of_error(TRUST_UNTESTED, error_errno(errno, "cannot start a process"));
    struct outcome outcome;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        outcome = judge_on_each_kind(answer, trial, pmus);
        send(theirs, &outcome, sizeof outcome, MSG_NOSIGNAL);
        _exit(EXIT_SUCCESS);
    }
    file_close(&theirs);
    int patience_ms = (int)(PATIENCE * (trial->cpu_ns + SECOND / 4) / MILLISECOND);
    if (poll(&(struct pollfd){ours, POLLIN}, 1, patience_ms) == 0) {
        kill(child, SIGKILL);
        outcome =
            outcome_of(TRUST_UNTESTED, "the trial did not end within %d s", patience_ms / 1000);
    } else if (recv(ours, &outcome, sizeof outcome, 0) != sizeof outcome) {
        outcome = outcome_of(TRUST_UNTESTED, "the trial's process ended early");
    }
    waitpid(child, NULL, 0);
    return outcome;
}

static struct outcome try_method(const struct method *method, const struct self_test *test,
                                 const struct event_catalog *catalog) {
    AUTO_VEC planned_event_vec events = {0};
    struct error *err = refusal_of_profiling();
    if (err)
        return outcome_of_error(TRUST_UNTESTED, err);
    err = method->plan ? method->plan(catalog, test, &events)
                       : events_parse(catalog, method->events, &events);
    if (err)
        return outcome_of_error(TRUST_ABSENT, err);
    vec_for_each (event, &events) {
        err = event_check(event, method->only_counts ? TO_COUNT : TO_SAMPLE, catalog->arena);
        /* A counter that opens and never counts is not missing; it lies. */
        if (err)
            return outcome_of_error(event_is_silent(event) ? TRUST_WRONG : TRUST_ABSENT,
                                    events.len > 1 ? error_wrap(err, "%s", event->name) : err);
    }
    struct trial trial = {
        .workload = method->workload,
        .cpu_ns = method->cpu_ms * MILLISECOND,
        .events = &events,
        .frequency = method->only_counts ? 0 : FREQUENCY,
        .decode_site = events.items->flags & EVENT_ESTIMATED_ADDRESSES ? test->decode_site : NULL,
    };
    return judge_in_child(method->answer, &trial, &catalog->pmus);
}

void self_test_run(const struct self_test *test, check_vec *checks) {
    AUTO(arena_free) struct arena arena = {0};
    struct event_catalog catalog = event_catalog_of(SYSFS, NULL, &arena);
    for (size_t i = 0; i < ARRAY_LEN(methods); i++) {
        const struct method *method = &methods[i];
        if (test->announce)
            test->announce(test->context, method->name);
        struct outcome outcome = try_method(method, test, &catalog);
        const char *fix = outcome.trust == TRUST_TRUSTED    ? NULL
                          : outcome.trust == TRUST_WRONG    ? method->instead
                          : outcome.trust == TRUST_UNTESTED ? "scorch doctor"
                                                            : "";
        check_add(checks, method->name, fix, "%s", outcome.finding);
        vec_last(checks)->trust = outcome.trust;
    }
}

struct error *self_test_memory(const struct event_catalog *catalog,
                               const planned_event_vec *events) {
    AUTO_VEC planned_event_vec hurried = {0};
    vec_for_each (event, events)
        vec_push(&hurried, *event);
    set_memory_rates(&hurried);
    struct trial trial = {
        .workload = WORKLOAD_ACCESSES,
        .cpu_ns = QUICK_MS * MILLISECOND,
        .events = &hurried,
        .frequency = FREQUENCY,
    };
    struct outcome outcome = judge_in_child(answer_measured_addresses, &trial, &catalog->pmus);
    if (outcome.trust == TRUST_TRUSTED)
        return NULL;
    return error_new("the processor's samples of loads %s: %s",
                     outcome.trust == TRUST_WRONG ? "failed a test with a known answer"
                                                  : "could not be tested",
                     outcome.finding);
}
