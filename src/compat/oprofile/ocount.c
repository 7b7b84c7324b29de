#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "cli/frame/output_file.h"
#include "cli/options/record.h"
#include "compat/oprofile/event_plan.h"
#include "compat/oprofile/event_spec.h"
#include "compat/oprofile/printing.h"
#include "compat/oprofile/session_dir.h"
#include "compat/oprofile/tool.h"
#include "count/tally.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    INTERVAL_STEP_MS = 100,
    NAME_WIDTH = 18,
    UNIT_WIDTH = 10,
    COUNT_WIDTH = 24,
};

struct intervals {
    uint64_t ns, repeats; /* 0 for none, and for no limit */
};

struct settings {
    struct tool_settings tool;
    struct target_settings target;
    u64_vec tids;
    string_vec events;
    struct intervals intervals;
    const char *output;
    bool separate_thread, separate_cpu, is_brief;
};

static struct error *option_intervals(const struct command_option *option, const char *value,
                                      void *field) {
    struct intervals *intervals = field;
    AUTO_FREE char *copy = string_copy(value);
    char *repeats = copy;
    uint64_t ms;
    if (!text_parse_number(strsep(&repeats, ":"), 1, INT32_MAX, &ms) ||
        (repeats && !text_parse_number(repeats, 1, INT32_MAX, &intervals->repeats)))
        return error_hint(error_new("'%s' is not MILLISECONDS[:REPEATS]", value), "1000:5");
    uint64_t steps = (ms + INTERVAL_STEP_MS / 2) / INTERVAL_STEP_MS;
    intervals->ns = (steps ? steps : 1) * INTERVAL_STEP_MS * MILLISECOND;
    return NULL;
}

#define AT(field) offsetof(struct settings, field)

static const struct command_option options[] = {
    {'p', "process-list", "PIDS", "count running processes, until SIGINT", option_numbers,
     AT(target.pids), 1, INT32_MAX},
    {'r', "thread-list", "TIDS", "count running threads, and those that they start", option_numbers,
     AT(tids), 1, INT32_MAX},
    {'C', "cpu-list", "CPUS", "count all that runs on these, such as 0,2-3", option_text,
     AT(target.cpus)},
    {'s', "system-wide", NULL, "count everything", option_flag, AT(target.all)},
    {'e', "events", "EVENTS", "each name[:unitmask[:kernel[:user]]]; ophelp lists them",
     option_texts, AT(events)},
    {'t', "separate-thread", NULL, "with -p or -r: a row for each thread", option_flag,
     AT(separate_thread)},
    {'c', "separate-cpu", NULL, "with -C or -s: a row for each CPU", option_flag, AT(separate_cpu)},
    {'i', "time-interval", "MS[:REPEATS]", "print each interval; rounded to 100 ms",
     option_intervals, AT(intervals)},
    {'b', "brief-format", NULL, "print rows of comma-separated values", option_flag, AT(is_brief)},
    {'f', "output-file", "FILE", "write there, not to standard output", option_text, AT(output)},
    VERBOSE_OPTION(NULL),
    {0},
};

static struct error *make_plan(struct invocation *call, event_spec_vec *specs, struct plan *plan) {
    const struct settings *settings = call->settings;
    bool by_task = settings->target.pids.len || settings->tids.len;
    bool by_cpu = settings->target.all || settings->target.cpus;
    if ((call->word_count > 0) + (settings->target.pids.len > 0) + (settings->tids.len > 0) +
            settings->target.all + (settings->target.cpus != NULL) !=
        1)
        return usage_error("give exactly one of a command, --process-list, --thread-list, "
                           "--cpu-list and --system-wide");
    if (settings->separate_thread && !by_task)
        return usage_error("--separate-thread needs --process-list or --thread-list");
    if (settings->separate_cpu && !by_cpu)
        return usage_error("--separate-cpu needs --cpu-list or --system-wide");
    struct error *err = target_choose(&settings->target, call->words, plan);
    plan->target = by_task ? TARGET_PROCESSES : plan->target;
    AUTO(map_free) struct map seen = {0};
    vec_for_each (tid, &settings->tids)
        if (!map_insert(&seen, *tid, NULL)->value++)
            vec_push(&plan->tids, (uint32_t)*tid);
    vec_for_each (list, &settings->events)
        err = err ? err : event_specs_parse(*list, WITHOUT_COUNT, specs);
    if (!specs->len) {
        vec_push(specs, event_spec_default(cpu_family_here(), false));
        specs->items[0].count = 0;
    }
    vec_for_each (spec, specs)
        err = err ? err : event_spec_plan(spec, TO_COUNT, plan);
    return err;
}

static char *describe_target(const struct invocation *call) {
    const struct settings *settings = call->settings;
    if (call->word_count)
        return strchr(call->words[0], '/') ? path_absolute(call->words[0])
                                           : string_copy(call->words[0]);
    if (settings->target.all || settings->target.cpus)
        return settings->target.all ? string_copy("the whole system")
                                    : string_format("CPUs %s", settings->target.cpus);
    struct buffer text = {0};
    buffer_add_text(&text, settings->tids.len ? "threads " : "processes ");
    const u64_vec *numbers = settings->tids.len ? &settings->tids : &settings->target.pids;
    vec_for_each (number, numbers)
        buffer_printf(&text, "%s%u", number == numbers->items ? "" : ",", (unsigned)*number);
    return buffer_take_string(&text);
}

enum count_split {
    SPLIT_NONE,
    SPLIT_THREAD,
    SPLIT_CPU,
};

/* One thread or CPU, or everything. */
struct counted_unit {
    uint32_t number;
    count_vec totals, recent; /* since the start, and in the last interval */
};

/* Fill in all but the last. */
struct count_table {
    const struct plan *plan;
    const event_spec_vec *specs; /* one for each of the plan's events */
    const char *target;          /* ends the title */
    enum count_split split;
    bool is_brief;
    FILE *out;
    VEC(struct counted_unit) units;
};

static int unit_order(const void *a, const void *b) {
    return COMPARE(((const struct counted_unit *)a)->number,
                   ((const struct counted_unit *)b)->number);
}

static void find_units(struct count_table *table, const struct counters *counters) {
    AUTO(map_free) struct map known = {0};
    vec_for_each (open, &counters->open) {
        uint32_t number = table->split == SPLIT_CPU      ? open->cpu
                          : table->split == SPLIT_THREAD ? open->tid
                                                         : 0;
        bool added;
        map_insert(&known, number, &added);
        if (added)
            vec_push(&table->units, (struct counted_unit){number});
    }
    vec_sort(&table->units, unit_order);
}

static uint64_t growth(uint64_t now, uint64_t before) {
    return now > before ? now - before : 0;
}

/* Takes the counts since the last call. */
static void count_table_read(struct count_table *table, const struct counters *counters) {
    if (!table->units.len)
        find_units(table, counters);
    vec_for_each (unit, &table->units) {
        count_vec totals = table->split == SPLIT_CPU ? counters_read_cpu(counters, unit->number)
                           : table->split == SPLIT_THREAD
                               ? counters_read_thread(counters, unit->number)
                               : counters_read(counters);
        vec_resize(&unit->totals, totals.len);
        unit->recent.len = 0;
        for (size_t i = 0; i < totals.len; i++) {
            struct count now = totals.items[i], before = unit->totals.items[i];
            vec_push(&unit->recent, (struct count){growth(now.value, before.value),
                                                   growth(now.enabled_ns, before.enabled_ns),
                                                   growth(now.running_ns, before.running_ns)});
        }
        vec_free(&unit->totals);
        unit->totals = totals;
    }
}

/* The timer must not pass for the cycles that it stands in for. */
static const char *name_of(const struct count_table *table, size_t event) {
    const struct planned_event *planned = &table->plan->events.items[event];
    return planned->flags & EVENT_FALLBACK ? planned->name : table->specs->items[event].name;
}

static bool is_scaled(const struct count_table *table) {
    vec_for_each (unit, &table->units)
        vec_for_each (count, &unit->recent)
            if (count->running_ns < count->enabled_ns)
                return true;
    return false;
}

static void print_unit(struct count_table *table, const struct counted_unit *unit, int name_width) {
    AUTO(tally_free) struct tally tally = tally_of(&table->plan->events);
    tally_add(&tally, &(struct count_result){unit->recent});
    for (size_t i = 0; i < tally.events.len; i++) {
        const struct event_tally *event = &tally.events.items[i];
        bool was_counted = tally_status(event) != COUNT_NOT_COUNTED;
        double value = was_counted ? tally_value(event) + 0.5 : 0;
        uint64_t count = value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
        double percent = 100 * tally_counted_share(event);
        if (table->is_brief) {
            if (table->split)
                fprintf(table->out, "%u,", unit->number);
            fprintf(table->out, "%s,%" PRIu64 ",%.2f\n", name_of(table, i), count, percent);
            continue;
        }
        fprintf(table->out, "\t%-*s ", name_width, name_of(table, i));
        if (table->split)
            fprintf(table->out, "%-*u ", UNIT_WIDTH, unit->number);
        fprintf(table->out, "%-*s %.2f\n", COUNT_WIDTH,
                was_counted ? text_count(count).text : "Event not counted", percent);
    }
}

static void print_titles(const struct count_table *table, uint64_t elapsed_ns, int name_width) {
    if (elapsed_ns >= 100 * MILLISECOND)
        fprintf(table->out, "Events were actively counted for %.1f seconds.\n",
                (double)elapsed_ns / 1e9);
    else
        fprintf(table->out, "Events were actively counted for %" PRIu64 " nanoseconds.\n",
                elapsed_ns);
    print_safely(table->out, "Event counts (%s) for %s:", is_scaled(table) ? "scaled" : "actual",
                 table->target);
    fprintf(table->out, "\n\t%-*s ", name_width, "Event");
    if (table->split)
        fprintf(table->out, "%-*s ", UNIT_WIDTH, table->split == SPLIT_CPU ? "CPU" : "Task ID");
    fprintf(table->out, "%-*s %% time counted\n", COUNT_WIDTH, "Count");
}

static void count_table_print(struct count_table *table, uint64_t elapsed_ns, bool is_interval) {
    int name_width = NAME_WIDTH;
    for (size_t i = 0; i < table->specs->len; i++)
        if ((int)strlen(name_of(table, i)) > name_width)
            name_width = (int)strlen(name_of(table, i));
    if (!table->is_brief)
        fputc('\n', table->out);
    if (is_interval)
        fprintf(table->out,
                table->is_brief ? "timestamp,%" PRIu64 "\n"
                                : "Current time (seconds since epoch): %" PRIu64 "\n",
                clock_read(CLOCK_REALTIME) / SECOND);
    if (!table->is_brief)
        print_titles(table, elapsed_ns, name_width);
    vec_for_each (unit, &table->units)
        print_unit(table, unit, name_width);
    fflush(table->out);
}

static void count_table_free(struct count_table *table) {
    vec_for_each (unit, &table->units) {
        vec_free(&unit->totals);
        vec_free(&unit->recent);
    }
    vec_free(&table->units);
}

struct watch {
    struct count_table table;
    uint64_t repeats_left;
};

static void inspect(void *context, const struct counters *counters) {
    count_table_read(&((struct watch *)context)->table, counters);
}

static bool end_interval(void *context, const struct count_result *result, uint64_t end_ns) {
    struct watch *watch = context;
    count_table_print(&watch->table, result->elapsed_ns, true);
    return --watch->repeats_left && !ferror(watch->table.out);
}

static void warn(struct invocation *call, const struct plan *plan, const event_spec_vec *specs,
                 const struct count_result *result) {
    AUTO(tally_free) struct tally tally = tally_of(&plan->events);
    tally_add(&tally, result);
    for (size_t i = 0; i < specs->len; i++) {
        struct error *gap = event_gap(&plan->events.items[i]);
        enum count_status status = tally_status(&tally.events.items[i]);
        if (gap)
            console_warn(&call->console, gap->hint, "%s: %s", specs->items[i].name, gap->message);
        if (status != COUNT_EXACT)
            console_warn(&call->console, status == COUNT_SILENT ? NULL : "fewer events at a time",
                         "%s: %s", specs->items[i].name,
                         status == COUNT_SILENT ? EVENT_WAS_SILENT
                         : status == COUNT_SCALED
                             ? "it shared its counter, so its count is an estimate"
                             : "it never got a counter");
        error_free(gap);
    }
    if (result->left_out)
        console_warn(&call->console, "sudo", "%zu child processes of another user are left out",
                     result->left_out);
}

static struct error *count(struct invocation *call, const struct plan *plan,
                           const event_spec_vec *specs, FILE *out) {
    const struct settings *settings = call->settings;
    AUTO_FREE char *target = describe_target(call);
    struct watch watch = {
        {plan, specs, target,
         settings->separate_cpu      ? SPLIT_CPU
         : settings->separate_thread ? SPLIT_THREAD
                                     : SPLIT_NONE,
         settings->is_brief, out},
        settings->intervals.repeats,
    };
    note_fallback(call, plan);
    if (!plan->command && !settings->intervals.repeats)
        fprintf(stderr, "ocount: Press Ctl-c or 'kill -SIGINT %d' to stop counting\n",
                (int)getpid());
    struct count_result result;
    struct error *err = count_run(
        plan, &(struct count_observer){settings->intervals.ns, end_interval, &watch, inspect},
        &result);
    if (!err && !settings->intervals.ns)
        count_table_print(&watch.table, result.elapsed_ns, false);
    if (!err)
        warn(call, plan, specs, &result);
    vec_free(&result.counts);
    count_table_free(&watch.table);
    return err;
}

static struct error *run_ocount(struct invocation *call) {
    const char *path = ((const struct settings *)call->settings)->output;
    AUTO(record_plan_free) struct plan plan = {0};
    AUTO_VEC event_spec_vec specs = {0};
    AUTO(output_file_discard) struct output_file file = {0};
    struct error *err = make_plan(call, &specs, &plan);
    err = err ? err : output_file_open_public(&file, path);
    err = err ? err : count(call, &plan, &specs, file.stream);
    return err ? err : output_file_finish(&file);
}

const struct tool ocount_tool = {
    {
        .name = "ocount",
        .summary = "count events, in OProfile's layout",
        .usage = "[OPTIONS] { COMMAND [ARG...] | -p PIDS | -r TIDS | -C CPUS | -s }",
        .description = "Counts events, without sampling.",
        .examples = "ocount --events INST_RETIRED,page-faults ./my-program",
        .groups =
            (const struct option_group[]){{"Options", options}, {"General", launcher_options}, {0}},
        .settings_size = sizeof(struct settings),
        .runs_a_command = true,
        .run = run_ocount,
    },
    .help_fails = true,
};
