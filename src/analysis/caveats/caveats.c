#include "analysis/caveats/caveats.h"

#include "analysis/caveats/cpu_time.h"
#include "analysis/caveats/cut_advice.h"
#include "analysis/caveats/events.h"
#include "analysis/caveats/jobs.h"
#include "analysis/caveats/missing_names.h"
#include "analysis/waits/waits.h"
#include "base/text.h"
#include "recording/raw_stack.h"

#include <math.h>

#define NOTABLE_GAP 0.05
#define NOTABLE_TRUNCATION 0.005

enum {
    ENOUGH_SAMPLES = 100,
    NOTABLE_PERIODS = 5,
};

void caveats_add(caveat_vec *caveats, const char *code, const char *hint, const char *format, ...) {
    vec_push(caveats,
             (struct caveat){code, FORMATTED(format), hint && *hint ? string_copy(hint) : NULL});
}

char *hint_with_file(const struct profile *profile, const char *before, const char *after) {
    struct buffer hint = {0};
    buffer_add_text(&hint, before);
    if (profile->inputs.len == 1)
        input_add_word(profile->inputs.items, &hint);
    else
        buffer_add_text(&hint, " FILE");
    buffer_add_text(&hint, after);
    return buffer_take_string(&hint);
}

char *hint_for_lines(const struct profile *profile) {
    return hint_with_file(
        profile, "build it with -g, or install its debug symbols and run `scorch resolve", "`");
}

void caveats_free(caveat_vec *caveats) {
    vec_for_each (caveat, caveats) {
        free(caveat->text);
        free(caveat->hint);
    }
    vec_free(caveats);
}

struct short_text caveat_percent(double share) {
    if (share > 0 && share < 0.0005)
        return (struct short_text){"under 0.1%"};
    if (share < 1 && share >= 0.9995)
        return (struct short_text){"over 99.9%"};
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*f%%", share < 0.0995 || (share > 0.99 && share < 1),
             100 * share);
    return out;
}

/* Some of the inputs, named by the first. */
struct culprits {
    const char *first;
    size_t count;
};

static void blame(struct culprits *culprits, const struct input *input) {
    if (!culprits->count++)
        culprits->first = input->path;
}

static char *name_culprits(const struct culprits *culprits) {
    if (culprits->count == 1)
        return string_copy(culprits->first);
    return string_format("%s and %zu more", culprits->first, culprits->count - 1);
}

static void check_files(const struct profile *profile, caveat_vec *caveats) {
    struct culprits unfinished = {0}, damaged = {0};
    uint64_t chunks = 0, lost_records = 0;
    vec_for_each (input, &profile->inputs) {
        if (!input->recording->complete)
            blame(&unfinished, input);
        if (input->recording->damaged_chunks)
            blame(&damaged, input);
        chunks += input->recording->damaged_chunks;
        lost_records += input->recording->usage.lost_records;
    }
    if (unfinished.count) {
        AUTO_FREE char *files = name_culprits(&unfinished);
        caveats_add(caveats, "incomplete", NULL,
                    "the recording is incomplete (%s): the recorder died or is still running, or "
                    "the file was cut short; what came before is intact",
                    files);
    }
    if (damaged.count) {
        AUTO_FREE char *files = name_culprits(&damaged);
        caveats_add(caveats, "damaged", "a fresh copy of the file, or record again",
                    "the recording is damaged (%s): %s chunk%s could not be read, and the samples "
                    "there are missing",
                    files, text_count(chunks).text, chunks == 1 ? "" : "s");
    }
    if (lost_records)
        caveats_add(caveats, "lost-records", "a lower rate with -F",
                    "%s records of forks, names and mappings were lost, so some samples may have "
                    "no names or wrong ones",
                    text_count(lost_records).text);
}

static void check_merge(const struct selection *selection, caveat_vec *caveats) {
    const struct profile *profile = selection->profile;
    const struct profile_event *event = &profile->events.items[selection->event];
    struct culprits without = {0}, without_addresses = {0};
    const struct event_info *other = NULL;
    uint64_t modes_left_out = EVENT_NO_KERNEL | EVENT_NO_USER;
    bool mixed_modes = false;
    vec_for_each (input, &profile->inputs) {
        const struct recording *recording = input->recording;
        size_t index = input_event_index(input, selection->event);
        if (index < recording->events.len) {
            mixed_modes |=
                (recording->events.items[index].flags ^ event->info.flags) & modes_left_out;
        } else if (recording->events.len) {
            blame(&without, input);
            other = &recording->events.items[0];
        }
        if (!input_has_addresses(input))
            blame(&without_addresses, input);
    }
    if (without.count) {
        AUTO_FREE char *files = name_culprits(&without);
        /* The views of waits and of the heap have their own event, whatever --event says. */
        AUTO_FREE char *hint =
            event->info.role == ROLE_SAMPLED ? string_format("--event %s", other->name) : NULL;
        caveats_add(caveats, "different-events", hint,
                    "different events are not added up: only %s is shown, which leaves out %s",
                    event->info.name, files);
    }
    if (without_addresses.count && without_addresses.count < profile->inputs.len) {
        AUTO_FREE char *files = name_culprits(&without_addresses);
        caveats_add(caveats, "different-analyses", NULL,
                    "only some files were recorded with -A memory: the shares of data objects "
                    "leave out %s",
                    files);
    }
    if (event->mixed_rates)
        caveats_add(caveats, "different-rates", NULL,
                    "the files were sampled at different rates: shares allow for that, but counts "
                    "of samples do not");
    if (mixed_modes)
        caveats_add(caveats, "different-modes", NULL,
                    "only some of the files sampled both the kernel and user code");
}

static void check_sampling(const struct selection *selection, caveat_vec *caveats) {
    const struct event_info *event = &selection->profile->events.items[selection->event].info;
    const char *slower = event->frequency ? "a lower rate with -F" : "a longer period with -c";
    uint64_t lost = 0, throttled_ns = 0;
    vec_for_each (input, &selection->profile->inputs) {
        size_t index = input_event_index(input, selection->event);
        if (index < input->recording->events.len) {
            const struct event_usage *usage = &input->recording->usage.events.items[index];
            lost += usage->lost_samples;
            throttled_ns += usage->throttled_ns;
        }
    }
    if (lost)
        caveats_add(
            caveats, "lost-samples", slower,
            "%s of the samples (%s) were lost: the kernel or the recorder could not keep up",
            caveat_percent((double)lost / ((double)lost + (double)selection->all.samples)).text,
            text_count(lost).text);
    if (throttled_ns)
        caveats_add(caveats, "throttled", slower,
                    "the kernel throttled sampling for %s, because samples came too fast",
                    text_duration(throttled_ns).text);
    if (event->flags & EVENT_ESTIMATED && event_is_of_waits(event))
        caveats_add(
            caveats, "estimated", "record with sudo, or see `scorch doctor`",
            "the stacks of waits were polled, as this user may not take them at switches: "
            "lengths are measured, but short waits are placed by estimate, and who ended a wait is "
            "read from its mutex or inferred from timing");
    else if (event->flags & EVENT_ESTIMATED)
        caveats_add(caveats, "estimated", NULL, "the figures for %s are estimates", event->name);
}

static bool gap_is_notable(const struct cpu_time *time, uint64_t ns) {
    return ns > time->doubt_ns && (double)ns >= NOTABLE_GAP * (double)time->cpu_ns &&
           ns / NOTABLE_PERIODS >= time->period_ns;
}

/* What the wording of a gap depends on. */
enum gap_circumstance {
    WITHOUT_KERNEL = 1 << 0,
    KERNEL_LEFT_OUT_BY_NAME = 1 << 1,
    WITH_LOSSES = 1 << 2,
    WITH_DAMAGE = 1 << 3,
    WITH_MANY_SWITCHES = 1 << 4,
};

/* The kernel splits a process's time by its ticks, and calls all of it the user's if it saw none.
 */
#define SHORT_TASKS_IN_KERNEL                                                                      \
    "escaped sampling in short-lived processes and threads; much of it may be their time in the "  \
    "kernel, which counts too little for them"
#define SHORT_TASKS_AFRESH                                                                         \
    "escaped sampling in short-lived processes and threads, each of which starts a fresh period"

/* A gap gets its first row whose circumstances all hold. The gaps that are missing here have their
 * own caveat in check_sampling. */
static const struct gap_caveat {
    enum cpu_gap gap;
    unsigned circumstances;
    const char *code, *fate, *hint;
} gap_caveats[] = {
    {GAP_KERNEL, KERNEL_LEFT_OUT_BY_NAME, "kernel-not-sampled",
     "was spent in the kernel, which the event leaves out"},
    {GAP_KERNEL, 0, "kernel-not-sampled", "was spent in the kernel, which this user may not sample",
     "scorch doctor"},
    {GAP_USER, 0, "user-not-sampled", "was spent in user code, which the event leaves out"},
    /* After losses there is no hint, as more samples would lose even more. */
    {GAP_SHORT_TASKS, WITHOUT_KERNEL | WITH_LOSSES, "short-tasks", SHORT_TASKS_IN_KERNEL},
    {GAP_SHORT_TASKS, WITHOUT_KERNEL, "short-tasks", SHORT_TASKS_IN_KERNEL,
     "as root, --per-cpu -e cpu-clock"},
    {GAP_SHORT_TASKS, WITH_LOSSES, "short-tasks", SHORT_TASKS_AFRESH},
    {GAP_SHORT_TASKS, 0, "short-tasks", SHORT_TASKS_AFRESH,
     "a higher rate, such as -F 10000; or as root, --per-cpu -e cpu-clock"},
    {GAP_UNEXPLAINED, WITH_DAMAGE, "unexplained-cpu-time",
     "has no samples, probably because of the damage"},
    {GAP_UNEXPLAINED, WITH_MANY_SWITCHES, "unexplained-cpu-time",
     "has no samples; the kernel's switches between threads can take that much"},
    {GAP_UNEXPLAINED, 0, "unexplained-cpu-time",
     "has no samples and no known cause; time that a hypervisor steals looks like this"},
};

/* A thread's CPU clock runs from its wake-up, some microseconds before a sample can find it. */
static bool switches_explain(const struct profile *profile, uint64_t ns) {
    const uint64_t longest_switch_ns = 30000;
    size_t counts = profile_event_with(profile, ROLE_WAIT_COUNT);
    return counts < profile->events.len &&
           ns / longest_switch_ns <= profile_event_total(profile, (uint8_t)counts).weight;
}

static unsigned gap_circumstances(const struct selection *selection, const struct cpu_time *time) {
    const struct profile *profile = selection->profile;
    const struct event_info *event = &profile->events.items[selection->event].info;
    const char *modifiers = strrchr(event->name, ':');
    unsigned found = event->flags & EVENT_NO_KERNEL ? WITHOUT_KERNEL : 0;
    found |= modifiers && strchr(modifiers, 'u') ? KERNEL_LEFT_OUT_BY_NAME : 0;
    found |= gap_is_notable(time, time->gaps[GAP_LOST]) ? WITH_LOSSES : 0;
    found |= switches_explain(profile, time->gaps[GAP_UNEXPLAINED]) ? WITH_MANY_SWITCHES : 0;
    vec_for_each (input, &profile->inputs)
        found |= input->recording->damaged_chunks ? WITH_DAMAGE : 0;
    return found;
}

static void check_cpu_time(const struct selection *selection, caveat_vec *caveats) {
    struct cpu_time time = cpu_time_account(selection->profile, selection->event);
    unsigned circumstances = gap_circumstances(selection, &time);
    bool is_done[GAP_COUNT] = {0};
    uint64_t untold = 0;
    for (size_t i = 0; i < ARRAY_LEN(gap_caveats); i++) {
        const struct gap_caveat *row = &gap_caveats[i];
        if (is_done[row->gap] || row->circumstances & ~circumstances)
            continue;
        is_done[row->gap] = true;
        uint64_t ns = time.gaps[row->gap];
        if (gap_is_notable(&time, ns))
            caveats_add(caveats, row->code, row->hint, "%s%s of the CPU time (%s) %s",
                        row->gap == GAP_UNEXPLAINED ? "" : "about ",
                        caveat_percent((double)ns / (double)time.cpu_ns).text,
                        text_duration(ns).text, row->fate);
        else
            untold += ns;
    }
    AUTO_FREE char *details = hint_with_file(selection->profile, "scorch info", " --format json");
    if (gap_is_notable(&time, untold))
        caveats_add(caveats, "unsampled-cpu-time", details,
                    "%s of the CPU time (%s) escaped sampling, for several small reasons",
                    caveat_percent((double)untold / (double)time.cpu_ns).text,
                    text_duration(untold).text);
    if (gap_is_notable(&time, time.excess_ns))
        caveats_add(caveats, "oversampled", "record again, or at another rate with -F",
                    "the samples stand for %s more than the %s of CPU time that were measured: the "
                    "timer may have kept step with the program, and then shares are wrong too",
                    text_duration(time.excess_ns).text, text_duration(time.cpu_ns).text);
}

/* Most C libraries have no frame pointers, so even the best chains end just above main. */
static struct amount chains_through_main(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    AUTO_FREE uint8_t *ends = profile_stack_ends(profile);
    AUTO_FREE bool *has_main = memory_new(profile->stacks.len, sizeof *has_main);
    for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        uint32_t function = profile_place(profile, frame, frame->place_count - 1)->function;
        has_main[stack] =
            has_main[profile->stacks.items[stack].parent] ||
            strcmp(profile_string(profile, profile->functions.items[function].name), "main") == 0;
    }
    struct amount sum = {0};
    vec_for_each (entry, &selection->stacks)
        if (has_main[entry->stack] && ends[entry->stack] == STACK_FRAME_POINTERS)
            amount_add(&sum, entry->amount);
    return sum;
}

static void check_stacks(const struct selection *selection, caveat_vec *caveats) {
    struct amount ends[STACK_END_COUNT], truncated = {0}, for_want_of_tables = {0};
    selection_stack_ends(selection, ends);
    size_t reasons = 0;
    for (unsigned end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++) {
        amount_add(&truncated, ends[end]);
        if (stack_end_wants_tables(end))
            amount_add(&for_want_of_tables, ends[end]);
        reasons += ends[end].samples > 0;
    }
    if (amount_share(truncated, selection->total) < NOTABLE_TRUNCATION)
        return;
    AUTO(buffer_free) struct buffer text = {0};
    for (unsigned end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++)
        if (ends[end].samples)
            buffer_printf(&text, "%s%s %s", text.len ? "; " : "",
                          reasons == 1
                              ? "they were"
                              : caveat_percent(amount_share(ends[end], selection->total)).text,
                          stack_end_reason(end));
    struct amount to_main =
        ends[STACK_FRAME_POINTERS].samples ? chains_through_main(selection) : (struct amount){0};
    if (to_main.samples)
        buffer_printf(&text,
                      "; %s of all do reach main, and end only in the start-up code above it",
                      caveat_percent(amount_share(to_main, selection->total)).text);
    AUTO_FREE char *hint = amount_share(for_want_of_tables, selection->total) >= NOTABLE_TRUNCATION
                               ? cut_advice(selection)
                               : NULL;
    caveats_add(caveats, "truncated-stacks", hint ? hint : cut_advice_for_perf(selection, ends),
                "%s of the stacks are truncated, so their outer callers' totals are too low: %s",
                caveat_percent(amount_share(truncated, selection->total)).text,
                buffer_string(&text));
}

bool event_is_exact(const struct profile_event *event) {
    return event_is_summed(&event->info) || event_has_every_occurrence(event);
}

double sampling_margin(uint64_t samples) {
    if (!samples || samples >= ENOUGH_SAMPLES)
        return 0;
    /* The reach of a 95% Wilson interval, from a share of one half or from one of all. */
    double widened = (double)samples + 1.96 * 1.96;
    return fmax(1.96 / (2 * sqrt(widened)), 1.96 * 1.96 / widened);
}

double few_samples_margin(const struct selection *selection) {
    if (!selection->total.samples)
        return 0;
    const struct profile_event *event = &selection->profile->events.items[selection->event];
    return event_is_exact(event)
               ? 0
               : sampling_margin(event_effective_samples(event, selection->total) ?: 1);
}

static void check_count(const struct selection *selection, caveat_vec *caveats) {
    uint64_t samples = selection->total.samples;
    if (!selection->all.samples) {
        struct error *reason = selection_explain_empty(selection, &(struct filter){0});
        caveats_add(caveats, CAVEAT_NO_SAMPLES, reason->hint, "%s", reason->message);
        error_free(reason);
    }
    double margin = few_samples_margin(selection);
    if (margin == 0)
        return;
    uint64_t effective = event_effective_samples(
        &selection->profile->events.items[selection->event], selection->total);
    AUTO_FREE char *count =
        effective < samples
            ? string_format("%s samples, so unequal in weight that they count as %u",
                            text_count(samples).text, (unsigned)effective)
            : string_format("only %u sample%s", (unsigned)samples, samples == 1 ? "" : "s");
    caveats_add(caveats, "few-samples", "record a longer run, or sample faster with -F",
                "%s: too few to trust, as a share may be off by %.0f points", count, 100 * margin);
}

static void add_notes(const struct selection *selection, caveat_vec *caveats) {
    const struct profile *profile = selection->profile;
    /* Allocations are reported by the program, whatever limits the kernel's events. */
    bool is_of_heap = selection->event < profile->events.len &&
                      event_is_of_heap(&profile->events.items[selection->event].info);
    AUTO(interner_free) struct interner seen = {0};
    vec_for_each (input, &profile->inputs) {
        vec_for_each (note, &input->recording->notes) {
            size_t known = seen.strings.len;
            if (is_of_heap && strcmp(note->code, "event-partial") == 0)
                continue;
            if (intern(&seen, note->text) == known)
                caveats_add(caveats, note->code, note->hint, "%s", note->text);
        }
    }
}

static void check_goroutines(const struct selection *selection, caveat_vec *caveats) {
    const struct profile *profile = selection->profile;
    bool has_go = false;
    for (size_t i = 0; profile_has_waits(profile) && !has_go && i < profile->functions.len; i++)
        has_go = text_is_listed(profile_string(profile, profile->functions.items[i].plain_name),
                                "runtime.futex* runtime.mstart* runtime.goexit*");
    if (has_go)
        caveats_add(
            caveats, "goroutines", "Go's own block and mutex profiles, or `go tool trace`",
            "-A waits cannot see goroutines: Go parks them without a system call, so their waits "
            "for channels, mutexes, timers and the network are missing, and its spare threads "
            "count as idle");
}

void caveats_find(const struct selection *selection, caveat_vec *caveats) {
    check_files(selection->profile, caveats);
    check_job(selection->profile, caveats);
    if (selection->profile->events.len) {
        check_merge(selection, caveats);
        check_sampling(selection, caveats);
        check_events(selection, caveats);
        check_cpu_time(selection, caveats);
        check_goroutines(selection, caveats);
    }
    check_count(selection, caveats);
    check_stacks(selection, caveats);
    check_names(selection, caveats);
    add_notes(selection, caveats);
}
