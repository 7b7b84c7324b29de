#include "collect/setup_notes.h"

#include "base/text.h"
#include "events/generic.h"
#include "events/refusal.h"
#include "machine/job.h"
#include "machine/sysctl.h"
#include "machine/system.h"
#include "recording/secrets/command_line.h"
#include "recording/secrets/values.h"
#include "track/process/proc.h"

#include <inttypes.h>
#include <unistd.h>

void write_note(struct writer *writer, const char *code, const char *hint, const char *format,
                ...) {
    AUTO_FREE char *text = FORMATTED(format);
    writer_note(writer, &(struct note){code, text, hint});
}

static void describe_cpus(const u32_vec *cpus, struct buffer *text) {
    for (size_t first = 0, last = 0; first < cpus->len; first = ++last) {
        while (last + 1 < cpus->len && cpus->items[last + 1] == cpus->items[last] + 1)
            last++;
        const char *lead = first ? "," : cpus->len > 1 ? " on CPUs " : " on CPU ";
        buffer_printf(text, "%s%u", lead, cpus->items[first]);
        if (last > first)
            buffer_printf(text, "-%u", cpus->items[last]);
    }
}

static void describe_command(const struct plan *plan, struct buffer *text) {
    if (plan->hides_arguments) {
        command_line_add_program(text, plan->command[0]);
        return;
    }
    AUTO(buffer_free) struct buffer line = {0};
    for (char *const *word = plan->command; *word; word++) {
        AUTO_FREE char *shown = string_copy(*word);
        for (char **variable = environ; *variable; variable++)
            shown[secret_variable_mask(*variable, shown, strlen(shown))] = '\0';
        buffer_add_text(&line, line.len ? " " : "");
        text_add_shell_word(&line, shown);
    }
    AUTO_FREE char *masked = command_line_mask(buffer_string(&line));
    buffer_add_text(text, masked);
}

void describe_target(const struct plan *plan, struct buffer *text) {
    if (plan_is_per_cpu(plan)) {
        buffer_add_text(text, plan->cgroup ? plan->cgroup : "every process");
        describe_cpus(&plan->cpus, text);
        buffer_add_text(text, plan->command ? TARGET_DURING : "");
    }
    if (plan->command) {
        buffer_add_text(text, text->len ? " " : "");
        describe_command(plan, text);
    }
    vec_for_each (pid, &plan->pids) {
        struct proc_status status;
        buffer_printf(text, "%s%u", text->len ? ", " : "", *pid);
        if (proc_read_status(*pid, &status))
            buffer_printf(text, " (%s)", status.name);
    }
    if (!plan_is_per_cpu(plan))
        describe_cpus(&plan->cpus, text);
}

static void write_shortfalls(struct writer *writer, const struct plan *plan,
                             const struct sampler *sampler) {
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        const struct perf_feature_info *info = perf_feature_info(feature);
        if (!sampler->features.has[feature] && info->loss)
            write_note(writer, "old-kernel", "", "this kernel lacks %s, from Linux %s: %s",
                       info->name, info->since, info->loss);
    }
    if (sampler->frequency && sampler->frequency < plan->frequency) {
        AUTO_FREE char *advice =
            sysctl_advice((struct sysctl){SYSCTL_SAMPLE_RATE, (long long)plan->frequency});
        write_note(writer, "rate-reduced", advice,
                   "sampled at %" PRIu64 " Hz, the kernel's limit, and not at %" PRIu64,
                   sampler->frequency, plan->frequency);
    }
    uint32_t stack_copy = sampler->pace.levels[0].stack_copy;
    if (stack_copy < FULL_STACK_COPY && !plan->leaves_only)
        write_note(writer, "stack-copy-reduced", ADVICE_FOR_LOCKED_MEMORY,
                   "for want of locked memory, only %u KB of each stack were copied, not 64",
                   stack_copy / 1024);
}

/* The account of CPU time tells of the kernel's share for the events that stand for it. */
static void write_gaps(struct writer *writer, const struct sampler *sampler) {
    vec_for_each (event, &sampler->events) {
        struct error *gap = event->flags & EVENT_CPU_TIME ? NULL : event_gap(event);
        if (gap)
            write_note(writer, "event-partial", gap->hint ? gap->hint : "", "%s was sampled %s",
                       event->name, gap->message);
        error_free(gap);
    }
}

static void write_omissions(struct writer *writer, const struct plan *plan,
                            const struct sampler *sampler) {
    AUTO(buffer_free) struct buffer names = {0};
    size_t kept = 0;
    vec_for_each (event, &plan->events) {
        if (kept < sampler->events.len && sampler->events.items[kept].name == event->name)
            kept++;
        else
            buffer_printf(&names, "%s%s", names.len ? ", " : "", event->name);
    }
    if (names.len)
        write_note(writer, "events-left-out", "scorch events --all hardware",
                   "the analysis did without events that do not work here: %s",
                   buffer_string(&names));
}

void write_setup(struct writer *writer, const struct plan *plan, const struct sampler *sampler) {
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buffer_free) struct buffer target = {0};
    struct run_info run;
    system_describe(&run, &arena);
    describe_target(plan, &target);
    run.target_kind = plan->target;
    run.target = buffer_string(&target);
    struct job job = job_of_this_process();
    run.rank = job.rank;
    run.ranks = job.ranks;
    writer_run(writer, &run);
    for (size_t i = 0; i < sampler->events.len; i++) {
        struct event_info event = sampler_event_info(sampler, i);
        writer_event(writer, &event);
    }
    write_shortfalls(writer, plan, sampler);
    write_gaps(writer, sampler);
    write_omissions(writer, plan, sampler);
}

void write_loss_notes(struct writer *writer, const struct sampler *sampler,
                      const struct usage *usage) {
    for (size_t i = 0; i < usage->events.len; i++) {
        const struct planned_event *event = &sampler->events.items[i];
        if (event_is_hardware(&event->attr) && usage->events.items[i].running_ns &&
            !sampler_count(sampler, i).value)
            write_note(writer, "counter-silent", "scorch events", "%s: " EVENT_WAS_SILENT,
                       event->name);
    }
    if (sampler->filter && task_filter_overflowed(sampler->filter))
        write_note(writer, "too-many-threads", "--per-task",
                   "some threads were not sampled: sampling per CPU has room for %s at a time",
                   text_count(TASK_FILTER_CAPACITY).text);
    uint64_t lost = 0;
    vec_for_each (event, &usage->events)
        lost += event->lost_samples;
    if (lost && sampler->rings.layout.is_cramped)
        write_note(writer, "small-buffers", ADVICE_FOR_LOCKED_MEMORY,
                   "the limit on locked memory left only %s of sample buffer for each CPU",
                   text_byte_size(sampler->rings.layout.sample_ring).text);
}
