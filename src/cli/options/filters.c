#include "cli/options/filters.h"

#include "base/text.h"

#include "cli/options/times.h"

/* Events are never added up, so a second one cannot be honoured. */
static struct error *option_event(const struct command_option *option, const char *value,
                                  void *field) {
    const char *earlier = *(const char **)field;
    if (earlier && strcmp(earlier, value) != 0)
        return error_hint(
            error_new("both '%s' and '%s' are named, but one event is shown at a time", earlier,
                      value),
            "one command for each");
    return option_text(option, value, field);
}

static struct error *option_slowest(const struct command_option *option, const char *value,
                                    void *field) {
    struct slowest *slowest = field;
    *slowest = (struct slowest){0};
    double percent = 0;
    struct error *err = text_ends_with(value, "%") ? option_percent(option, value, &percent) : NULL;
    slowest->share = err ? 0 : percent / 100;
    error_free(err);
    if (slowest->share > 0 || text_parse_number(value, 1, UINT32_MAX, &slowest->count))
        return NULL;
    return error_hint(error_new("'%s' is neither a count from 1 nor a percentage up to 100", value),
                      "10, or 0.1%%");
}

#define FIELD(name) offsetof(struct filter, name)

const struct command_option filter_options[] = {
    {0, "event", "NAME", "the event to show, where several were recorded", option_event,
     FIELD(event)},
    {0, "pid", "PID,...", "only these processes", option_numbers, FIELD(pids), 0, UINT32_MAX},
    {0, "tid", "TID,...", "only these threads", option_numbers, FIELD(tids), 0, UINT32_MAX},
    {0, "comm", "NAME", "only threads or processes of this name; may be repeated", option_texts,
     FIELD(comms)},
    {0, "cpu", "CPU,...", "only samples taken on these CPUs", option_numbers, FIELD(cpus), 0,
     UINT16_MAX},
    {0, "module", "NAME", "only samples taken in this program or library; may be repeated",
     option_texts, FIELD(modules)},
    {0, "focus", "REGEX", "only samples with a matching function in their stack", option_texts,
     FIELD(focus)},
    {0, "ignore", "REGEX", "no samples with a matching function in their stack", option_texts,
     FIELD(ignore)},
    TIMES_OPTION("time", "only this part of the run: 1.5-3, 500ms- or 14:03-14:04; may be repeated",
                 0),
    {0, "region", "NAME", "only samples within the program's regions of this name; may be repeated",
     option_texts, FIELD(regions)},
    {0, "slowest", "N|PERCENT%", "with --region: only its slowest instances", option_slowest,
     FIELD(slowest)},
    {0, "no-inline", NULL, "count inlined code as the function that holds it", option_flag,
     FIELD(no_inline)},
    {0, "own", NULL, "charge library and runtime code to the nearest caller in your own code",
     option_flag, FIELD(own)},
    OWN_CODE_OPTION(FIELD(own_code)),
    NATIVE_OPTION(FIELD(native)),
    {0},
};
