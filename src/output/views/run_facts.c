#include "output/views/run_facts.h"

#include "analysis/caveats/cpu_time.h"
#include "base/clock.h"

#include <inttypes.h>

enum {
    FACT_COLUMN = 10,
    COMMAND_LINES = 3,
};

static const struct {
    const char *word, *title;
} targets[] = {
    [TARGET_COMMAND] = {"command", "Command"},
    [TARGET_PROCESSES] = {"processes", "Attached"},
    [TARGET_SYSTEM] = {"system", "System"},
    [TARGET_CGROUP] = {"cgroup", "Cgroup"},
};

void print_fact(const struct terminal *terminal, const char *title, const char *format, ...) {
    AUTO_FREE char *text = FORMATTED(format);
    terminal_put(terminal, STYLE_BOLD, title);
    terminal_pad(terminal, FACT_COLUMN - strlen(title));
    terminal_wrap(terminal, STYLE_PLAIN, FACT_COLUMN, text);
    terminal_newline(terminal);
}

struct run_times {
    uint64_t wall_ns, cpu_ns; /* cpu_ns is 0 unless every input measured it */
    uint64_t idle_ns, paused_ns;
};

static struct run_times sum_times(const struct profile *profile) {
    struct run_times times = {0};
    bool measured = true;
    vec_for_each (input, &profile->inputs) {
        times.wall_ns += input->recording->usage.duration_ns;
        times.cpu_ns += input->recording->usage.cpu_ns;
        times.idle_ns += input->recording->usage.idle_ns;
        times.paused_ns += input->recording->usage.paused_ns;
        measured &= input->recording->usage.cpu_ns > 0;
    }
    times.cpu_ns = measured ? times.cpu_ns : 0;
    return times;
}

static void print_target(const struct terminal *terminal, const struct profile *profile) {
    const struct run_info *run = &profile->inputs.items[0].recording->run;
    bool alike = true;
    vec_for_each (input, &profile->inputs)
        alike &= strcmp(input->recording->run.target, run->target) == 0;
    AUTO(buffer_free) struct buffer text = {0};
    size_t room = terminal->width ? COMMAND_LINES * (terminal->width - 2 * FACT_COLUMN) : SIZE_MAX;
    bool is_system = run->target_kind == TARGET_SYSTEM;
    terminal_fit(terminal,
                 *run->target ? run->target
                 : is_system  ? "every process"
                              : "not known",
                 room, &text);
    print_fact(terminal,
               run->target_kind < ARRAY_LEN(targets) ? targets[run->target_kind].title : "Target",
               "%s%s", buffer_string(&text), alike ? "" : " (and others)");
}

static void add_end(const struct recording *recording, struct buffer *text) {
    struct run_end end = recording->end;
    if (!recording->complete)
        return;
    if (end.cause == END_EXITED && end.code)
        buffer_printf(text, "; exit status %" PRIu64, end.code);
    else if (end.cause == END_SIGNALED)
        buffer_printf(text, "; killed by signal %" PRIu64 " (%s)", end.code,
                      strsignal((int)end.code));
    else if (end.cause == END_DURATION)
        buffer_add_text(text, "; stopped by --duration");
    else if (end.cause == END_INTERRUPTED)
        buffer_add_text(text, "; interrupted");
    else if (end.cause == END_REQUESTED && recording->run.target_kind == TARGET_COMMAND)
        buffer_add_text(text, "; stopped before the command ended");
}

static struct short_text idle_share(struct run_times times) {
    return share_text((double)times.idle_ns / ((double)times.idle_ns + (double)times.cpu_ns));
}

char *run_times_text(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    struct run_times times = sum_times(profile);
    struct buffer text = {0};
    if (selection->times.len)
        buffer_printf(&text, "%s wall, chosen with --time; the whole run: ",
                      text_duration(selection_duration_ns(selection)).text);
    buffer_printf(&text, "%s wall", text_duration(times.wall_ns).text);
    if (times.paused_ns)
        buffer_printf(&text, " (%s of it paused)", text_duration(times.paused_ns).text);
    uint64_t sampled_ns = times.wall_ns > times.paused_ns ? times.wall_ns - times.paused_ns : 0;
    if (times.cpu_ns)
        buffer_printf(&text, ", %s CPU", text_duration(times.cpu_ns).text);
    uint64_t own_ns = 0;
    vec_for_each (input, &profile->inputs)
        own_ns += input->recording->usage.own_ns;
    if (own_ns > times.cpu_ns / 10)
        buffer_printf(&text, " and %s for following the heap", text_duration(own_ns).text);
    if (times.cpu_ns && sampled_ns >= 100 * MILLISECOND) {
        double busy = (double)(times.cpu_ns + own_ns) / (double)sampled_ns;
        if (busy >= 1.15)
            buffer_printf(&text, " (%.1f CPUs busy)", busy);
        else if (busy < 0.5 && recording_shows_waiting(profile->inputs.items[0].recording))
            buffer_add_text(&text, " (it mostly waited, or was waiting for a CPU)");
    }
    if (profile->inputs.len > 1)
        buffer_printf(&text, ", summed over %s files", text_count(profile->inputs.len).text);
    else
        add_end(profile->inputs.items[0].recording, &text);
    return buffer_take_string(&text);
}

void print_run(const struct terminal *terminal, const struct selection *selection) {
    const struct profile *profile = selection->profile;
    if (profile->inputs.items[0].recording->run.origin == ORIGIN_FOLDED)
        return;
    print_target(terminal, profile);
    struct run_times times = sum_times(profile);
    if (!times.wall_ns && profile->inputs.items[0].recording->run.origin != ORIGIN_SCORCH)
        return; /* the imported file does not tell */
    AUTO_FREE char *text = run_times_text(selection);
    print_fact(terminal, "Time", "%s", text);
    if (times.idle_ns)
        print_fact(terminal, "Idle", "%s, %s of the CPUs' time; it is left out of all shares",
                   text_duration(times.idle_ns).text, idle_share(times).text);
}

const char *unit_name(uint64_t unit) {
    return unit == UNIT_NANOSECONDS ? "nanoseconds" : unit == UNIT_BYTES ? "bytes" : "events";
}

char *event_description(const struct profile *profile, uint8_t event) {
    const struct profile_event *known = &profile->events.items[event];
    const struct event_info *info = &known->info;
    struct buffer text = {0};
    buffer_printf(&text, "%s of %s",
                  info->flags & EVENT_NO_COUNTS ? "an unknown number"
                                                : text_count(known->samples).text,
                  info->name);
    if (known->mixed_rates)
        buffer_add_text(&text, " at several rates");
    else if (info->frequency)
        buffer_printf(&text, " at %s Hz", text_count(info->frequency).text);
    else if (info->period == 1 && info->unit == UNIT_EVENTS)
        buffer_add_text(&text, ", one for each");
    else if (info->period)
        buffer_printf(&text, ", one every %s", weight_text(info->unit, info->period).text);
    if (info->flags & EVENT_NO_KERNEL)
        buffer_add_text(&text, ", user code only");
    if (info->flags & EVENT_NO_USER)
        buffer_add_text(&text, ", kernel only");
    if (info->flags & EVENT_SOME_CORES)
        buffer_add_text(&text, ", on one kind of core only");
    if (known->scaled)
        buffer_add_text(&text, ", scaled up for a shared counter");
    if (info->flags & EVENT_FALLBACK)
        buffer_add_text(&text, " (the timer: no hardware counters)");
    return buffer_take_string(&text);
}

void print_event(const struct terminal *terminal, const struct profile *profile, uint8_t event) {
    AUTO_FREE char *text = event_description(profile, event);
    print_fact(terminal, "Samples", "%s", text);
}

void print_selection(const struct terminal *terminal, const struct selection *selection) {
    const struct event_info *event = &selection->profile->events.items[selection->event].info;
    AUTO(buffer_free) struct buffer text = {0};
    if (event_is_summed(event))
        buffer_printf(&text, "100%% is %s of %s",
                      weight_text(event->unit, selection->total.weight).text, event->name);
    else
        buffer_printf(&text, "100%% is %s sample%s of %s (%s%s)",
                      text_count(selection->total.samples).text,
                      selection->total.samples == 1 ? "" : "s", event->name,
                      weight_text(event->unit, selection->total.weight).text,
                      event->unit == UNIT_EVENTS ? " events" : "");
    if (selection->profile->events.items[selection->event].scaled)
        buffer_add_text(&text, ", scaled up for a shared counter");
    if (selection->filtered)
        buffer_printf(&text, ", the %s that pass the filters",
                      share_text(amount_share(selection->total, selection->all)).text);
    struct run_times times = sum_times(selection->profile);
    if (times.idle_ns)
        buffer_printf(&text, "; besides, the CPUs were %s idle", idle_share(times).text);
    terminal_paragraph(terminal, STYLE_DIM, buffer_string(&text));
}

void print_findings(const struct terminal *terminal, const struct findings *findings) {
    if (findings->list.len)
        terminal_newline(terminal);
    vec_for_each (finding, &findings->list) {
        print_fact(terminal, "Finding", "%s%s", finding->text,
                   finding->is_estimate ? " (estimated)" : "");
        AUTO_FREE char *place = finding_place_text(finding);
        if (place)
            print_fact(terminal, "", "%s", place);
        if (finding->advice)
            print_fact(terminal, "", "%s", finding->advice);
        if (finding->command) { /* It is never wrapped, so that it can be pasted. */
            terminal_pad(terminal, FACT_COLUMN);
            terminal_line(terminal, STYLE_COMMAND, "%s", finding->command);
        }
    }
}

void print_caveats(const struct terminal *terminal, const caveat_vec *caveats) {
    if (caveats->len)
        terminal_newline(terminal);
    vec_for_each (caveat, caveats) {
        terminal_put(terminal, STYLE_WARM, "Warning");
        terminal_pad(terminal, FACT_COLUMN - strlen("Warning"));
        terminal_wrap(terminal, STYLE_PLAIN, FACT_COLUMN, caveat->text);
        terminal_newline(terminal);
        AUTO_FREE char *lines = caveat->hint ? string_copy(caveat->hint) : NULL;
        for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
            terminal_pad(terminal, FACT_COLUMN);
            terminal_put(terminal, STYLE_DIM, line == lines ? "try: " : "     ");
            terminal_wrap(terminal, STYLE_COMMAND, FACT_COLUMN + strlen("try: "), line);
            terminal_newline(terminal);
        }
    }
}

/* CPU, idle and paused time are measured for the whole run only. */
static void json_times(struct json *json, struct run_times times, uint64_t duration_ns) {
    bool is_whole = duration_ns == times.wall_ns;
    json_uint(json, "duration_ns", duration_ns);
    json_known(json, "cpu_ns", times.cpu_ns, is_whole && times.cpu_ns);
    json_known(json, "idle_ns", times.idle_ns, is_whole || !times.idle_ns);
    json_known(json, "paused_ns", times.paused_ns, is_whole || !times.paused_ns);
}

void json_run(struct json *json, const struct selection *selection) {
    const struct profile *profile = selection->profile;
    const struct recording *first = profile->inputs.items[0].recording;
    uint64_t kind = first->run.target_kind;
    json_string(json, "target_kind", kind < ARRAY_LEN(targets) ? targets[kind].word : "other");
    json_string(json, "target", first->run.target);
    struct run_times times = sum_times(profile);
    json_times(json, times, selection_duration_ns(selection));
    if (selection->times.len) {
        json_object(json, "whole_run");
        json_times(json, times, times.wall_ns);
        json_end_object(json);
    }
    bool has_end = profile->inputs.len == 1 && first->complete;
    if (has_end && first->end.cause == END_EXITED)
        json_uint(json, "exit_status", first->end.code);
    if (has_end && first->end.cause == END_SIGNALED)
        json_uint(json, "signal", first->end.code);
}

void json_cpu_time(struct json *json, const struct selection *selection) {
    struct cpu_time time = cpu_time_account(selection->profile, selection->event);
    if (!time.cpu_ns) {
        json_null(json, "cpu_time");
        return;
    }
    json_object(json, "cpu_time");
    json_uint(json, "total_ns", time.cpu_ns);
    json_uint(json, "sampled_ns", time.sampled_ns);
    for (size_t gap = 0; gap < GAP_COUNT; gap++)
        json_uint(json, cpu_gap_names[gap], time.gaps[gap]);
    json_end_object(json);
}
