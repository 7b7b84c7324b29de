#include "cli/options/events.h"
#include "base/text.h"
#include "cli/frame/commands.h"
#include "cli/frame/formats.h"
#include "events/check.h"
#include "events/refusal.h"
#include "output/table.h"

#include <fnmatch.h>

enum {
    /* The kernel takes tens of milliseconds to close one, and has thousands. */
    TRACEPOINTS_TRIED = 20,
    NAME_WIDTH = 36,
};

struct settings {
    unsigned format;
    bool all;
};

struct verdict {
    const struct event_entry *entry;
    bool works, samples, needs_all, user_only, is_silent, was_tried;
    const char *problem;
};

typedef VEC(struct verdict) verdict_vec;

static bool is_tracepoint(const struct event_entry *entry) {
    return strcmp(entry->source, "tracepoint") == 0;
}

static bool matches(const struct event_entry *entry, const char *pattern) {
    if (strpbrk(pattern, "*?["))
        return fnmatch(pattern, entry->name, FNM_CASEFOLD) == 0;
    return strcasestr(entry->name, pattern) || strcasestr(entry->alias, pattern) ||
           strcasecmp(entry->source, pattern) == 0 || strcasestr(entry->description, pattern);
}

static struct verdict try_entry(const struct event_catalog *catalog,
                                const struct event_entry *entry) {
    struct verdict verdict = {entry, .was_tried = true, .problem = ""};
    AUTO_VEC planned_event_vec events = {0};
    struct error *err = events_parse(catalog, entry->name, &events);
    struct planned_event event = err ? (struct planned_event){0} : events.items[0];
    err = err ? err : event_check(&event, TO_SAMPLE, catalog->arena);
    verdict.samples = !err;
    if (err && events.len) {
        error_free(err);
        event = events.items[0];
        err = event_check(&event, TO_COUNT, catalog->arena);
    }
    verdict.works = !err;
    if (err) {
        verdict.problem = arena_string(catalog->arena, err->message);
        error_free(err);
        return verdict;
    }
    verdict.needs_all = event_is_machine_wide(&event);
    verdict.user_only = event.lost_kernel_side;
    /* Most of a vendor's events are too rare for a trial to tell anything. */
    verdict.is_silent = event_is_hardware(&event.attr) && strcmp(entry->source, "libpfm4") != 0 &&
                        event_is_silent(&event);
    return verdict;
}

/* Past a few tracepoints, the last that was tried speaks for the rest. */
static void try_entries(const struct event_catalog *catalog, const event_entry_vec *entries,
                        const char *pattern, verdict_vec *verdicts) {
    size_t tracepoints = 0;
    vec_for_each (entry, entries) {
        if (!matches(entry, pattern))
            continue;
        tracepoints += is_tracepoint(entry);
        if (!is_tracepoint(entry) || tracepoints <= (*pattern ? TRACEPOINTS_TRIED : 1)) {
            vec_push(verdicts, try_entry(catalog, entry));
            continue;
        }
        struct verdict alike = *vec_last(verdicts);
        alike.entry = entry;
        alike.was_tried = false;
        vec_push(verdicts, alike);
    }
}

static void add_remarks(const struct verdict *verdict, struct buffer *line) {
    const struct {
        bool applies;
        const char *text;
    } remarks[] = {
        {!verdict->works, verdict->problem},
        {verdict->works && !verdict->samples, verdict->needs_all ? "only stat -a" : "only stat"},
        {verdict->user_only, "user code only"},
        {verdict->is_silent, "counted nothing in a short trial"},
        {!verdict->was_tried, "not tried"},
    };
    for (size_t i = 0; i < ARRAY_LEN(remarks); i++)
        if (remarks[i].applies)
            buffer_printf(line, " [%s]", remarks[i].text);
}

static void print_text(const verdict_vec *shown, bool has_pattern) {
    const char *source = NULL;
    size_t tracepoints = 0;
    vec_for_each (verdict, shown) {
        const struct event_entry *entry = verdict->entry;
        if (is_tracepoint(entry) && !has_pattern) {
            tracepoints++;
            continue;
        }
        AUTO(buffer_free) struct buffer line = {0}, printable = {0};
        if (!source || strcmp(source, entry->source) != 0) {
            text_add_printable(&printable, entry->source);
            printf("%s%s\n", source ? "\n" : "", buffer_string(&printable));
        }
        source = entry->source;
        AUTO_FREE char *names =
            string_format("%s%s%s", entry->name, *entry->alias ? ", " : "", entry->alias);
        buffer_printf(&line, "  %-*s %s", NAME_WIDTH, names, entry->description);
        add_remarks(verdict, &line);
        while (line.items[line.len - 1] == ' ')
            line.len--;
        printable.len = 0;
        text_add_printable(&printable, buffer_string(&line));
        puts(buffer_string(&printable));
    }
    if (tracepoints)
        printf("\ntracepoint\n  %s of them; a pattern such as 'sched:*' lists some\n",
               text_count(tracepoints).text);
}

static void print_rows(const verdict_vec *shown, struct json *json) {
    struct table table = {
        .out = &(struct output){.json = json, .csv = json ? NULL : stdout},
        .fields = "name,alias,source,description,works,tried,samples,user_only,silent,problem"};
    vec_for_each (verdict, shown) {
        table_row(&table);
        table_text(&table, "name", NULL, verdict->entry->name);
        table_text(&table, "alias", NULL, verdict->entry->alias);
        table_text(&table, "source", NULL, verdict->entry->source);
        table_text(&table, "description", NULL, verdict->entry->description);
        table_bool(&table, "works", verdict->works);
        table_bool(&table, "tried", verdict->was_tried);
        table_bool(&table, "samples", verdict->samples);
        table_bool(&table, "user_only", verdict->user_only);
        table_bool(&table, "silent", verdict->is_silent);
        table_text(&table, "problem", NULL, verdict->problem);
    }
    table_end(&table);
}

static void print_events(const struct settings *settings, const verdict_vec *shown,
                         bool has_pattern) {
    struct json json = {stdout};
    if (settings->format == FORMAT_TEXT) {
        print_text(shown, has_pattern);
    } else if (settings->format == FORMAT_CSV) {
        print_rows(shown, NULL);
    } else {
        json_object(&json, NULL);
        print_rows(shown, &json);
        json_end_object(&json);
    }
}

static void warn_of(struct console *console, struct error *missing) {
    if (missing)
        console_warn(console, missing->hint, "%s", missing->message);
    error_free(missing);
}

static struct error *refuse_pattern(const char *pattern, const verdict_vec *verdicts) {
    if (verdicts->len)
        return error_hint(error_new("no event that matches '%s' works here: %s: %s", pattern,
                                    verdicts->items[0].entry->name, verdicts->items[0].problem),
                          "--all shows each, with its reason");
    AUTO_FREE char *folder = NULL;
    struct error *err = strchr(pattern, ':') || strcmp(pattern, "tracepoint") == 0
                            ? tracepoint_folder(SYSFS, &folder)
                            : NULL;
    return err ? error_wrap(err, "no event matches '%s'", pattern)
               : error_hint(error_new("no event matches '%s'", pattern), "leave the pattern out");
}

static struct error *run(struct invocation *call) {
    const struct settings *settings = call->settings;
    if (call->word_count > 1)
        return usage_error("give at most one pattern");
    struct error *err = refusal_of_profiling();
    if (err)
        return error_wrap(err, "no event works");
    const char *pattern = call->word_count ? call->words[0] : "";
    AUTO(arena_free) struct arena arena = {0};
    AUTO_VEC event_entry_vec entries = {0};
    AUTO_VEC verdict_vec verdicts = {0}, shown = {0};
    struct event_catalog catalog = event_catalog_of(SYSFS, vendor_events(), &arena);
    event_catalog_list(&catalog, &entries);
    try_entries(&catalog, &entries, pattern, &verdicts);
    vec_for_each (verdict, &verdicts)
        if (verdict->works || settings->all)
            vec_push(&shown, *verdict);
    if (!shown.len)
        return refuse_pattern(pattern, &verdicts);
    print_events(settings, &shown, *pattern);
    fflush(stdout);
    AUTO_FREE char *folder = NULL;
    if (!*pattern) {
        warn_of(&call->console, events_probe_cycles());
        warn_of(&call->console, tracepoint_folder(SYSFS, &folder));
    }
    return NULL;
}

static const struct command_option options[] = {
    {0, "all", NULL, "also list those that do not work, with the reason", option_flag,
     offsetof(struct settings, all)},
    {0, "format", "FORMAT", "how to write it", option_choice, offsetof(struct settings, format),
     .choices = format_names},
    {0},
};

const struct command events_command = {
    .name = "events",
    .summary = "list the events that work here",
    .usage = "[PATTERN] [OPTIONS]",
    .description =
        "Lists the events that -e takes, after opening each as this user on this machine.\n"
        "PATTERN is a part of a name or description, a kind of event, or a name with * and ?.",
    .examples = "scorch events\n"
                "scorch events miss\n"
                "scorch events 'sched:*'",
    .groups = (const struct option_group[]){{"Options", options}, {0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
