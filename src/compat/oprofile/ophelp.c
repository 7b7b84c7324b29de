#include "cli/options/record.h"
#include "compat/oprofile/event_list.h"
#include "compat/oprofile/event_plan.h"
#include "compat/oprofile/tool.h"

#include <inttypes.h>

struct settings {
    struct tool_settings tool;
    const char *cpu_type;
    uint64_t callgraph;
    bool get_cpu_type, get_default_event, checks, ignores_count, unit_mask, extra_mask, xml;
};

#define AT(field) offsetof(struct settings, field)

static const struct command_option options[] = {
    {'c', "cpu-type", "TYPE", "answer for another processor, such as arm/armv8-ca53", option_text,
     AT(cpu_type)},
    {'r', "get-cpu-type", NULL, "show the kind of processor", option_flag, AT(get_cpu_type)},
    {'d', "get-default-event", NULL, "show the default event", option_flag, AT(get_default_event)},
    {'e', "check-events", NULL, "check that the events can be sampled, and number them",
     option_flag, AT(checks)},
    {'i', "ignore-count", NULL, "with -e: the events have no counts", option_flag,
     AT(ignores_count)},
    {'u', "unit-mask", NULL, "show an event's default unit mask", option_flag, AT(unit_mask)},
    {'E', "extra-mask", NULL, "show an event's extra mask, which is always 0", option_flag,
     AT(extra_mask)},
    {0, "callgraph", "DEPTH", "apply the least counts for call graphs", option_number,
     AT(callgraph), 0, INT32_MAX},
    {'X', "xml", NULL, "list the events as XML", option_flag, AT(xml)},
    {0},
};

static struct error *unknown_event(const char *name) {
    return error_hint(error_new("no such event: %s", name), "ophelp lists the names");
}

/* `family` is NULL for this machine. */
static struct error *check_events(struct invocation *call, const struct cpu_family *family) {
    const struct settings *settings = call->settings;
    AUTO_VEC event_spec_vec specs = {0};
    AUTO(record_plan_free) struct plan plan = {.leaves_only = !settings->callgraph};
    struct error *err = call->word_count ? NULL : usage_error("--check-events needs events");
    for (size_t i = 0; !err && i < call->word_count; i++)
        err = event_specs_parse(call->words[i],
                                settings->ignores_count ? WITHOUT_COUNT : WITH_COUNT, &specs);
    vec_for_each (spec, &specs) {
        if (!err && family && !known_event_find(family, spec->name))
            err = unknown_event(spec->name);
        if (!err && !family)
            err = event_spec_plan(spec, settings->ignores_count ? TO_COUNT : TO_SAMPLE, &plan);
        if (!err && !settings->ignores_count)
            err = event_spec_check_count(spec, settings->callgraph);
    }
    if (err)
        return err;
    note_fallback(call, &plan);
    for (size_t i = 0; i < specs.len; i++)
        printf("%zu%c", i, i + 1 < specs.len ? ' ' : '\n');
    return NULL;
}

static struct error *describe_event(struct invocation *call, const struct cpu_family *family) {
    const struct settings *settings = call->settings;
    if (call->word_count != 1)
        return usage_error("give exactly one event");
    AUTO_FREE char *name = string_copy_n(call->words[0], strcspn(call->words[0], ":"));
    const struct known_event *known = known_event_find(family ? family : cpu_family_here(), name);
    AUTO(record_plan_free) struct plan plan = {0};
    AUTO_VEC event_spec_vec specs = {0};
    struct error *err = known    ? NULL
                        : family ? unknown_event(name)
                                 : event_specs_parse(name, WITHOUT_COUNT, &specs);
    if (!known && !err)
        err = event_spec_plan(specs.items, TO_COUNT, &plan);
    if (err)
        return err;
    uint64_t code = known ? known->code : plan.events.items[0].attr.config;
    printf("%" PRIu64 "\n", settings->extra_mask   ? 0
                            : !settings->unit_mask ? code
                            : known                ? known->mask
                                                   : 0);
    return NULL;
}

static struct error *run_ophelp(struct invocation *call) {
    const struct settings *settings = call->settings;
    const struct cpu_family *family =
        settings->cpu_type ? cpu_family_by_type(settings->cpu_type) : NULL;
    if (settings->cpu_type && !family)
        return error_hint(error_new("--cpu-type: %s is not supported", settings->cpu_type),
                          "a type that begins with i386/, x86-64/, arm/armv7 or arm/armv8");
    if (settings->get_cpu_type) {
        puts(event_list_cpu_name(family));
    } else if (settings->get_default_event) {
        struct event_spec spec =
            event_spec_default(family ? family : cpu_family_here(), settings->callgraph);
        AUTO(buffer_free) struct buffer text = {0};
        event_spec_write(&spec, &text);
        puts(buffer_string(&text));
    } else if (settings->checks) {
        return check_events(call, family);
    } else if (call->word_count || settings->unit_mask || settings->extra_mask) {
        return describe_event(call, family);
    } else {
        return event_list_print(family, settings->xml);
    }
    return NULL;
}

const struct tool ophelp_tool = {{
    .name = "ophelp",
    .summary = "list events under OProfile's names",
    .usage = "[OPTIONS] [EVENT...]",
    .description = "Lists the events that work here, or gives one event's code.",
    .examples = "ophelp --check-events INST_RETIRED:100000",
    .groups = (const struct option_group[]){{"Options", options}, {"General", tool_options}, {0}},
    .settings_size = sizeof(struct settings),
    .run = run_ophelp,
}};
