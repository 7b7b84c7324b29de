#include "cli/filter_options.h"

#include "base/text.h"

static struct error *option_time_range(const struct command_option *option, const char *value,
                                       void *field) {
    struct time_range *range = field;
    *range = (struct time_range){0};
    AUTO_FREE char *text = string_copy(value);
    char *to = text, *from = strsep(&to, "-");
    if (!to || (!*from && !*to) || (*from && !text_parse_duration(from, &range->from)) ||
        (*to && !text_parse_duration(to, &range->to)))
        return error_hint(error_new("'%s' is not a range of time", value),
                          "--time 1.5-3, --time 500ms- or --time -2s");
    if (*to && range->to <= range->from)
        return error_new("'%s' does not end after it starts", value);
    return NULL;
}

#define FIELD(name) offsetof(struct filter, name)

const struct command_option filter_options[] = {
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
    {0, "time", "FROM-TO", "only this part of the run, such as 1.5-3 or 500ms-", option_time_range,
     FIELD(time)},
    {0, "event", "NAME", "the event to show, where several were recorded", option_text,
     FIELD(event)},
    {0, "no-inline", NULL, "count inlined code as the function that holds it", option_flag,
     FIELD(no_inline)},
    {0},
};
