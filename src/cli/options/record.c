#include "cli/options/record.h"

#include "base/clock.h"
#include "collect/sampler/pace.h"
#include "probes/markers/probe.h"

#define AT(field) offsetof(struct record_settings, field)

enum {
    /* Not 1000, so that sampling does not keep step with work that runs every millisecond. */
    DEFAULT_FREQUENCY = 999,
    HIGHEST_FREQUENCY = 1000000,
};

const struct command_option record_options[] = {
    {'o', "output", "FILE",
     "where to write (default " DEFAULT_RECORDING
     "); %r is the rank, %h the host and %p the pid; an earlier file becomes FILE.old",
     option_text, AT(output)},
    {'F', "frequency", "HZ",
     "samples a second of CPU time (default 999; but every fault, switch and tracepoint hit)",
     option_number, AT(frequency), 1, HIGHEST_FREQUENCY},
    {'c', "period", "PERIOD", "sample once in so many events instead; the timer counts nanoseconds",
     option_number, AT(period), 1, INT64_MAX},
    {'d', "duration", "TIME",
     "stop sampling after TIME, such as 500ms, 10s or 2m; a command runs on", option_duration,
     AT(duration_ns), MILLISECOND},
    {0, "terminate", NULL, "send the command SIGTERM when sampling stops", option_flag,
     AT(terminate)},
    {0, "delay", "TIME", "start sampling only after TIME", option_duration, AT(delay_ns)},
    {0, "paused", NULL, "start sampling only when told to resume", option_flag, AT(paused)},
    {0, "keep-stacks", NULL,
     "keep the memory of stacks that lack unwind tables, for `scorch resolve --symbols` to finish; "
     "it may hold secrets",
     option_flag, AT(keep_stacks)},
    {0, "no-command-lines", NULL, NO_COMMAND_LINES_HELP, option_flag, AT(no_command_lines)},
    {0, "no-runtimes", NULL, "do not read the frames of Python, Java or JavaScript", option_flag,
     AT(no_runtimes)},
    {0, "no-markers", NULL, "do not listen to scorch.h, or to Intel's ITT and JIT APIs",
     option_flag, AT(no_markers)},
    {0, "per-task", NULL,
     "give each thread a timer of its own, even with the right to sample per CPU", option_flag,
     AT(per_task)},
    {0, "per-cpu", NULL, "sample the target per CPU, as root mostly does, or else say why not",
     option_flag, AT(per_cpu)},
    {0, "no-adapt", NULL, "lose samples rather than copy less stack or lower the rate", option_flag,
     AT(no_adapt)},
    {0, "readers", "N", "threads that walk stacks (default 1, and more beyond 32 CPUs)",
     option_number, AT(readers), 1, READER_LIMIT},
    {0},
};

struct error *record_settings_check(const struct record_settings *settings,
                                    const struct invocation *call) {
    if (!target_is_named(&settings->target) && !call->word_count)
        return error_hint(
            usage_error("nothing to record: give a command, a process with -p, or -a"),
            "%s record -- ./my-program ARGUMENTS", call->program);
    if (settings->frequency && settings->period)
        return usage_error("give either -F or -c, not both");
    if (settings->per_task && settings->per_cpu)
        return usage_error("give either --per-task or --per-cpu, not both");
    if (settings->terminate && !call->word_count)
        return usage_error("--terminate needs a command");
    if (settings->paused && settings->delay_ns)
        return usage_error("give either --delay or --paused, not both");
    return event_settings_check(&settings->events);
}

struct error *record_plan_make(const struct record_settings *settings,
                               const struct invocation *call, struct plan *plan) {
    *plan = (struct plan){
        .frequency = settings->frequency ? settings->frequency : DEFAULT_FREQUENCY,
        .period = settings->period,
        .sampling = settings->per_task  ? SAMPLE_PER_TASK
                    : settings->per_cpu ? SAMPLE_PER_CPU
                                        : SAMPLE_AS_BEST,
        .readers = (size_t)settings->readers,
        .keeps_pace = settings->no_adapt,
        .delay_ns = settings->paused ? DELAY_UNTIL_RESUMED : settings->delay_ns,
        .duration_ns = settings->duration_ns,
        .terminate_command = settings->terminate,
        .keep_stacks = settings->keep_stacks,
        .ignores_runtimes = settings->no_runtimes,
        .hides_arguments = settings->no_command_lines,
    };
    struct error *err = record_settings_check(settings, call);
    err = err ? err : target_choose(&settings->target, call->words, plan);
    if (!err && settings->per_task && plan_is_per_cpu(plan))
        return usage_error("--per-task needs a command or -p: -a and --cgroup sample per CPU");
    /* It comes first, since it tells the recorder which records the others are to count. */
    if (!err && plan->command && !settings->no_markers)
        plan_add_probe(plan, &markers_probe, NULL);
    err = err ? err : events_plan(&settings->events, plan);
    if (!err && plan->readers > 1 && !plan_can_have_readers(plan))
        return usage_error("--readers does not go with --keep-stacks, or with this analysis");
    if (!settings->frequency && !settings->period)
        events_set_usual_rates(plan);
    return err;
}

void record_plan_free(struct plan *plan) {
    vec_free(&plan->pids);
    vec_free(&plan->tids);
    vec_free(&plan->cpus);
    vec_free(&plan->events);
    vec_free(&plan->probes);
    arena_free(&plan->arena);
}
