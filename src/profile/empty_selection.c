/* Finds the reason why a selection has no samples. */
#include "profile/selection.h"

#include "base/clock.h"
#include "base/text.h"

/* Over a short time, the kernel's division into user and system time means nothing. */
static bool ran_in_unsampled_kernel(const struct profile *profile) {
    vec_for_each (input, &profile->inputs) {
        const struct recording *recording = input->recording;
        if (recording->events.len && recording->events.items[0].flags & EVENT_NO_KERNEL &&
            recording->usage.system_ns > recording->usage.user_ns + 20 * MILLISECOND)
            return true;
    }
    return false;
}

static struct error *explain_no_samples(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    vec_for_each (event, &profile->events)
        if (event->samples)
            return error_hint(error_new("no sample of %s was taken",
                                        profile->events.items[selection->event].info.name),
                              "--event %s", event->info.name);
    uint64_t cpu_ns = 0;
    vec_for_each (input, &profile->inputs) {
        if (!input->recording->complete || input->recording->damaged_chunks)
            return error_hint(error_new("no samples survive in %s", input->path), "record again");
        cpu_ns += input->recording->usage.cpu_ns;
    }
    if (!cpu_ns && profile->inputs.len &&
        !recording_shows_waiting(profile->inputs.items[0].recording))
        return error_hint(error_new("no samples were taken: nothing ran there in %s",
                                    text_duration(profile_longest_duration(profile)).text),
                          "check that the work runs in that cgroup, or on the CPUs of -C");
    AUTO_FREE char *cpu =
        cpu_ns ? string_format(" and used %s of CPU time", text_duration(cpu_ns).text)
               : string_copy("");
    return error_hint(error_new("no samples were taken: the run lasted %s%s",
                                text_duration(profile_longest_duration(profile)).text, cpu),
                      ran_in_unsampled_kernel(profile)
                          ? "sample the kernel too, where most of that time went: see scorch doctor"
                          : "record a longer or busier run, or sample faster with -F 10000");
}

static bool selects_nothing(const struct profile *profile, struct filter part,
                            const struct filter *filter) {
    part.event = filter->event;
    part.no_inline = filter->no_inline;
    AUTO(selection_free) struct selection selection = {0};
    error_free(selection_make(profile, &part, &selection));
    return !selection.total.samples;
}

/* An event of which the filter selects something, or NULL. */
static const char *event_that_passes(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    for (size_t i = 0; i < profile->samples.len; i++)
        if (selection_filter_passes(selection, i))
            return profile->events.items[profile->samples.event[i]].info.name;
    return NULL;
}

struct error *selection_explain_empty(const struct selection *selection,
                                      const struct filter *filter) {
    if (!selection->all.samples)
        return explain_no_samples(selection);
    const struct profile *profile = selection->profile;
    const char *other = event_that_passes(selection);
    if (other)
        return error_hint(error_new("no sample of %s matches the filters",
                                    profile->events.items[selection->event].info.name),
                          "--event %s, which has some", other);
    const struct {
        const char *option, *lister;
        struct filter alone;
    } parts[] = {
        {"--pid", "--by process", {.pids = filter->pids}},
        {"--tid", "--by thread", {.tids = filter->tids}},
        {"--comm", "--by thread", {.comms = filter->comms}},
        {"--cpu", "--by cpu", {.cpus = filter->cpus}},
        {"--module", "--by module", {.modules = filter->modules}},
        {"--focus", "--top 0", {.focus = filter->focus}},
    };
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (selects_nothing(profile, parts[i].alone, filter))
            return error_hint(error_new("no sample matches %s", parts[i].option),
                              "--view flat %s in a report lists what there is", parts[i].lister);
    if (selects_nothing(profile,
                        (struct filter){.regions = filter->regions, .slowest = filter->slowest},
                        filter))
        return error_hint(error_new("no sample was taken within those regions"),
                          "record more of them, faster with -F 10000, or with -A waits");
    if (selects_nothing(profile, (struct filter){.ignore = filter->ignore}, filter))
        return error_hint(
            error_new("--ignore leaves no sample"),
            "a narrower pattern: it drops each sample with a match anywhere in its stack");
    if (selects_nothing(profile, (struct filter){.times = selection->times}, filter))
        return error_hint(error_new("no sample matches --time"),
                          "a range within the %s that were recorded",
                          text_duration(profile_longest_duration(profile)).text);
    return error_hint(error_new("no sample matches all the filters at once"), "fewer filters");
}
