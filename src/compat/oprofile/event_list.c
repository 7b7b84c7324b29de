#include "compat/oprofile/event_list.h"

#include "cli/options/record.h"
#include "compat/oprofile/event_plan.h"
#include "compat/oprofile/printing.h"
#include "events/generic.h"
#include "events/refusal.h"

#include <inttypes.h>

const char *event_list_cpu_name(const struct cpu_family *family) {
    struct error *missing = family ? NULL : events_probe_cycles();
    const char *name = missing ? TIMER_CPU_NAME : (family ? family : cpu_family_here())->title;
    error_free(missing);
    return name;
}

static void print_entry(const char *name, const char *description, bool as_xml) {
    uint64_t least = event_least_count(name, false);
    if (!as_xml) {
        printf("%s: (counter: all)\n\t%s (min count: %" PRIu64 ")\n", name, description, least);
        return;
    }
    fputs("<event", stdout);
    xml_attribute(stdout, "event_name", "%s", name);
    xml_attribute(stdout, "desc", "%s", description);
    xml_attribute(stdout, "min_count", "%" PRIu64, least);
    fputs("/>\n", stdout);
}

static void print_if_it_works(const char *name, const char *description, bool as_xml) {
    struct event_spec spec = {.count = DEFAULT_COUNT, .kernel = true, .user = true};
    snprintf(spec.name, sizeof spec.name, "%s", name);
    AUTO(record_plan_free) struct plan plan = {0};
    struct error *err = event_spec_plan(&spec, TO_SAMPLE, &plan);
    bool falls_back = !err && plan.events.items[0].flags & EVENT_FALLBACK;
    if (!err)
        print_entry(name, falls_back ? "Not to be had here; the timer stands in" : description,
                    as_xml);
    error_free(err);
}

struct error *event_list_print(const struct cpu_family *family, bool as_xml) {
    struct error *err = family ? NULL : refusal_of_profiling();
    if (err)
        return error_wrap(err, "no event works");
    if (as_xml) {
        fputs("<?xml version=\"1.0\"?>\n<help_events>\n<header", stdout);
        xml_attribute(stdout, "title", "%s", event_list_cpu_name(family));
        fputs(" schemaversion=\"2.0\"/>\n", stdout);
    } else {
        printf("oprofile: available events for CPU type \"%s\"\n\nThis is Scorch. Any name that "
               "`scorch events` lists will do as well.\n\n",
               event_list_cpu_name(family));
    }
    for (const struct known_event *event = (family ? family : cpu_family_here())->events;
         event->name; event++)
        (family ? print_entry : print_if_it_works)(event->name, event->description, as_xml);
    AUTO(arena_free) struct arena arena = {0};
    AUTO_VEC event_entry_vec entries = {0};
    generic_events_list(&arena, &entries);
    vec_for_each (entry, &entries)
        if (!family && strcmp(entry->source, "software") == 0)
            print_if_it_works(entry->name, entry->description, as_xml);
    if (as_xml)
        puts("</help_events>");
    return NULL;
}
