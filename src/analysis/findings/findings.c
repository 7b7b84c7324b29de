#include "analysis/findings/findings.h"

#include "analysis/findings/causes.h"
#include "analysis/findings/heap.h"
#include "analysis/loops/finding.h"
#include "analysis/threads/findings.h"
#include "base/file.h"
#include "base/text.h"
#include "recording/secrets/values.h"
#include "symbols/names/bare_name.h"

#include <math.h>

#define LEAST_SHARE 0.05 /* for work on the CPU, in a run that mostly waits */

enum {
    MOST_FINDINGS = 3,
    LONGEST_COMMAND = 1000,
};

void findings_add(struct findings *findings, struct finding finding, const char *format, ...) {
    AUTO_FREE char *rest = FORMATTED(format);
    AUTO_FREE char *text =
        string_format("%s%s%s", finding.figure.text, *finding.figure.text ? " " : "", rest);
    finding.text = text;
    const char **strings[] = {&finding.text,     &finding.subject, &finding.advice,
                              &finding.function, &finding.file,    &finding.command};
    for (size_t i = 0; i < ARRAY_LEN(strings); i++)
        if (*strings[i])
            *strings[i] = arena_string(&findings->arena, *strings[i]);
    vec_push(&findings->list, finding);
}

void findings_free(struct findings *findings) {
    vec_free(&findings->list);
    arena_free(&findings->arena);
}

void finding_set_place(struct finding *finding, const struct profile *profile, uint32_t place) {
    const struct place *at = &profile->places.items[place];
    finding->function = profile_string(profile, profile->functions.items[at->function].name);
    finding->function_number = 1 + at->function;
    finding->file = profile_string(profile, at->file);
    finding->line = at->line;
}

char *finding_place_text(const struct finding *finding) {
    if (!finding->function || !*finding->function)
        return NULL;
    AUTO_FREE char *name = bare_name(finding->function);
    return finding->line && finding->file
               ? string_format("%s:%u, in %s", path_base(finding->file), finding->line, name)
               : string_format("In %s", name);
}

static void remove_finding(struct findings *findings, size_t index) {
    struct finding *items = findings->list.items;
    memmove(items + index, items + index + 1, (--findings->list.len - index) * sizeof *items);
}

/* CPU time is measured only for a run as a whole, so a filter leaves nothing to judge. */
static void find_unseen_waiting(const struct selection *selection, struct findings *findings) {
    double share = profile_unseen_waiting(selection->profile);
    if (share <= 0 || selection->filtered)
        return;
    findings->waiting_share = share;
    struct finding finding = {
        .code = "mostly-waiting",
        .view = "summary",
        .advice = "Waiting is not in these samples, so record it to see where and why.",
        .rerun = "-A waits",
        .figure = caveat_percent(share),
        .share = share,
    };
    findings_add(findings, finding, "of the run was spent waiting.");
}

static void find_waits(const struct selection *selection, struct findings *findings) {
    if (!profile_has_waits(selection->profile))
        return;
    AUTO(waits_found_free) struct waits_found waits;
    waits_find(selection, &waits);
    findings_of_waits(&waits, findings);
    uint64_t blocked_ns = wall_split_held_up(&waits.total) - waits.total.kind_ns[WAIT_PREEMPTED];
    if (blocked_ns)
        findings->waiting_share =
            (double)blocked_ns / (double)(blocked_ns + waits.total.running_ns);
    /* With a CPU for each of its threads, it is other programs that kept it waiting for one. */
    if (waits.threads.len <= selection->profile->inputs.items->recording->run.cpus)
        for (size_t i = findings->list.len; i-- > 0;)
            if (strcmp(findings->list.items[i].code, "preempted") == 0)
                remove_finding(findings, i);
}

static void find_scaling(const struct selection *selection, struct findings *findings) {
    const struct profile *profile = selection->profile;
    if (profile_cpu_event(profile) == profile->events.len || !profile_may_be_parallel(profile))
        return;
    AUTO(scaling_free) struct scaling scaling;
    scaling_find(selection, &scaling);
    findings_of_scaling(profile, &scaling, findings);
}

static const struct rule {
    void (*find)(const struct selection *selection, struct findings *findings);
    /* Its shares are of the CPU time, and shrink by the time that the rules above it found spent
     * waiting. */
    bool is_of_cpu_time;
} rules[] = {
    {find_waits},
    {find_unseen_waiting},
    {find_scaling},
    {findings_of_leaks},
    {findings_of_sharing},
    {findings_of_causes, .is_of_cpu_time = true},
    {findings_of_loops, .is_of_cpu_time = true},
};

static void apply_rule(const struct rule *rule, const struct selection *selection,
                       struct findings *findings) {
    size_t first = findings->list.len;
    rule->find(selection, findings);
    for (size_t i = findings->list.len; rule->is_of_cpu_time && i-- > first;)
        if ((findings->list.items[i].share *= 1 - findings->waiting_share) < LEAST_SHARE)
            remove_finding(findings, i);
}

/* Where one fault shows in two ways, only its cause is told. The lists are of text_is_listed. */
static const struct {
    const char *causes, *effects;
    bool is_local; /* only within one function */
} consequences[] = {
    {"unoptimised-build", "scalar-loop"},
    {"lock-contention gil", "serial-section imbalance"},
    {"false-sharing true-sharing linear-search page-faults copying", "scalar-loop",
     .is_local = true},
    {"spinning", "true-sharing", .is_local = true},
};

/* Each of these brings the others with it, so of those in one function the largest is told. */
static const char memory_codes[] = "allocation-churn copying page-faults garbage-collection";

static bool explains(const struct finding *cause, const struct finding *effect) {
    bool is_local =
        cause->function && effect->function && strcmp(cause->function, effect->function) == 0;
    for (size_t i = 0; i < ARRAY_LEN(consequences); i++)
        if (text_is_listed(cause->code, consequences[i].causes) &&
            text_is_listed(effect->code, consequences[i].effects) &&
            (is_local || !consequences[i].is_local))
            return true;
    if (effect->is_symptom)
        return text_is_listed(cause->code, "serial-section imbalance");
    return is_local && cause < effect && text_is_listed(cause->code, memory_codes) &&
           text_is_listed(effect->code, memory_codes);
}

/* The findings are in order. */
static void remove_explained(struct findings *findings) {
    for (size_t i = findings->list.len; i-- > 0;) {
        bool is_explained = false;
        vec_for_each (cause, &findings->list)
            is_explained |= explains(cause, &findings->list.items[i]);
        if (is_explained)
            remove_finding(findings, i);
    }
}

static int larger_share_first(const void *a, const void *b) {
    const struct finding *one = a, *other = b;
    /* fmax turns NAN into its other argument. */
    return COMPARE(fmax(other->share, -1), fmax(one->share, -1)) ?: strcmp(one->text, other->text);
}

/* The words that make `scorch record` run the same command again, or NULL if they would not work
 * as they stand. */
static const char *repeatable_command(const struct profile *profile) {
    const struct run_info *run = &profile->inputs.items->recording->run;
    bool is_whole =
        *run->target && strlen(run->target) <= LONGEST_COMMAND && !strstr(run->target, SECRET_MASK);
    return profile->inputs.len == 1 && run->origin == ORIGIN_SCORCH && !run->rank &&
                   run->target_kind == TARGET_COMMAND && is_whole
               ? run->target
               : NULL;
}

/* Without a command, the advice names the options. */
static void add_rerun(const struct profile *profile, struct finding *finding, struct arena *arena) {
    const char *command = repeatable_command(profile);
    AUTO_FREE char *text =
        command ? string_format("scorch record %s -- %s", finding->rerun, command)
                : string_format("%.*s (record with %s).", (int)strlen(finding->advice) - 1,
                                finding->advice, finding->rerun);
    *(command ? &finding->command : &finding->advice) = arena_string(arena, text);
}

void findings_find(const struct selection *selection, struct findings *findings) {
    for (size_t i = 0; i < ARRAY_LEN(rules) && selection->profile->events.len; i++)
        apply_rule(&rules[i], selection, findings);
    vec_sort(&findings->list, larger_share_first);
    remove_explained(findings);
    /* That the hottest function does not matter changes how all the rest is to be read. */
    for (size_t i = MOST_FINDINGS; i < findings->list.len; i++)
        if (strcmp(findings->list.items[i].code, "critical-path") == 0)
            findings->list.items[MOST_FINDINGS - 1] = findings->list.items[i];
    if (findings->list.len > MOST_FINDINGS)
        findings->list.len = MOST_FINDINGS;
    vec_for_each (finding, &findings->list)
        if (finding->rerun)
            add_rerun(selection->profile, finding, &findings->arena);
}
