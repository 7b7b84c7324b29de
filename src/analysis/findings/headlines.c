#include "analysis/findings/headlines.h"

#include "analysis/event_table.h"
#include "analysis/findings/heap.h"
#include "analysis/findings/own_lines.h"
#include "analysis/memory/memory.h"
#include "profile/activity.h"
#include "symbols/names/bare_name.h"

#include <inttypes.h>
#include <math.h>

/* The least shares that are worth a headline. */
#define HOTSPOT_SHARE 0.05
#define KERNEL_SHARE 0.2
#define THREAD_SHARE 0.8
#define OBJECT_SHARE 0.1

enum {
    LEAST_SAMPLES = 20, /* with fewer, which row comes first is chance */
    MOST_OF_A_KIND = 2,
};

struct evidence {
    const struct profile *profile;
    const struct selection *selection;
    const flat_vec *functions;
};

/* A finding whose text starts with its share. */
static struct finding of_share(const char *code, const char *view, double share) {
    return (struct finding){
        .code = code, .view = view, .share = share, .figure = caveat_percent(share)};
}

static const struct event_info *event_of(const struct evidence *evidence) {
    return &evidence->profile->events.items[evidence->selection->event].info;
}

static bool has_enough_samples(const struct evidence *evidence) {
    return evidence->functions->len && (evidence->selection->total.samples >= LEAST_SAMPLES ||
                                        event_is_summed(event_of(evidence)));
}

/* The place of a hotspot in a library is the own line that causes most of it. */
static bool add_with_own_caller(const struct evidence *evidence, struct finding finding,
                                struct findings *findings) {
    const struct flat_row *hottest = evidence->functions->items;
    AUTO_VEC own_line_vec lines = own_lines_find(evidence->selection, 1);
    const struct own_line *line = lines.len ? vec_last(&lines) : NULL;
    if (!line || line->callee != 1 + hottest->key)
        return false;
    finding_set_place(&finding, evidence->profile, line->place);
    AUTO_FREE char *caller = bare_name(finding.function);
    findings_add(findings, finding, "is in %s, %s of that for %s", finding.subject,
                 caveat_percent(amount_share(line->callee_amount, hottest->self)).text, caller);
    return true;
}

static void find_hotspot(const struct evidence *evidence, struct findings *findings) {
    if (!has_enough_samples(evidence))
        return;
    const struct flat_row *rows = evidence->functions->items;
    AUTO_FREE bool *spins = functions_that_spin(evidence->selection);
    if (spins && spins[rows->key])
        return;
    struct amount total = evidence->selection->total;
    struct label label = grouping_label(&groupings[BY_FUNCTION], evidence->profile, rows->key);
    struct finding finding = of_share("hotspot", "flat", amount_share(rows->self, total));
    if (*label.name == '[' && strcspn(label.name + 1, "[]") + 2 == strlen(label.name)) {
        /* A wait, or a runtime's chore such as compiling, is no function that the user could
         * change. */
        uint32_t module = evidence->profile->functions.items[rows->key].module;
        enum module_kind kind = evidence->profile->modules.items[module].recorded->info.kind;
        if (kind == MODULE_INTERPRETED || kind == MODULE_SYNTHETIC)
            return;
        finding.code = "unnamed-code";
        findings_add(findings, finding,
                     "is in %s, which stands for all the functions there that have no name",
                     label.name);
        return;
    }
    AUTO_FREE char *name = bare_name(label.name);
    finding.subject = name;
    finding.function = label.name;
    finding.file = label.file;
    finding.line = (uint32_t)label.line;
    if (finding.share >= HOTSPOT_SHARE) {
        if (!add_with_own_caller(evidence, finding, findings))
            findings_add(findings, finding, "is in %s itself", name);
        return;
    }
    size_t count = 0;
    for (uint64_t sum = 0; sum < total.weight - sum && count < evidence->functions->len;)
        sum += rows[count++].self.weight;
    finding.code = "no-hotspot";
    finding.view = "tree";
    finding.advice = "There is no single hotspot, so look for a caller with a large total.";
    findings_add(findings, finding,
                 "is in the hottest function, %s; it takes %s functions to make half", name,
                 text_count(count).text);
}

static void find_kernel_time(const struct evidence *evidence, struct findings *findings) {
    if (!has_enough_samples(evidence) || !(event_of(evidence)->flags & EVENT_CPU_TIME))
        return;
    struct amount kernel = {0};
    const char *module = NULL; /* the one that holds all of it, or "" */
    vec_for_each (row, evidence->functions) {
        struct label label = grouping_label(&groupings[BY_FUNCTION], evidence->profile, row->key);
        if (!label.kernel || !row->self.samples)
            continue;
        amount_add(&kernel, row->self);
        module = !module || strcmp(module, label.module) == 0 ? label.module : "";
    }
    struct finding finding =
        of_share("kernel-time", "tree", amount_share(kernel, evidence->selection->total));
    finding.subject = module && *module ? module : NULL;
    if (finding.share >= KERNEL_SHARE)
        findings_add(findings, finding, "is in the kernel");
}

static void find_busiest_thread(const struct evidence *evidence, struct findings *findings) {
    if (!has_enough_samples(evidence))
        return;
    AUTO_VEC flat_vec threads = {0};
    error_free(flat_make(evidence->selection, &groupings[BY_THREAD], &threads));
    if (threads.len < 2)
        return;
    struct label label =
        grouping_label(&groupings[BY_THREAD], evidence->profile, threads.items->key);
    AUTO_FREE char *name = string_format("%s %" PRIu64, label.name, label.tid);
    struct finding finding = of_share(
        "one-busy-thread", "flat", amount_share(threads.items->self, evidence->selection->total));
    finding.subject = name;
    if (finding.share >= THREAD_SHARE)
        findings_add(findings, finding, "is in one of %s threads, %s", text_count(threads.len).text,
                     name);
}

static void find_hot_objects(const struct evidence *evidence, struct findings *findings) {
    if (!profile_address_flags(evidence->profile))
        return;
    AUTO(memory_profile_free) struct memory_profile memory;
    memory_profile_make(evidence->selection, &memory);
    for (size_t i = 0; i < memory.rows.len && i < MOST_OF_A_KIND; i++) {
        const struct object_use *use = &memory.rows.items[i];
        struct finding finding =
            of_share("hot-object", "memory", amount_share(use->amount, memory.total));
        if (finding.share < OBJECT_SHARE || use->amount.samples < LEAST_SAMPLES)
            continue;
        AUTO_FREE char *advice = memory_advice(&memory, use);
        finding.advice = advice;
        finding.subject = use->object->name;
        finding.is_estimate = !memory.is_measured || memory.ranks_faults;
        finding_set_place(&finding, evidence->profile, use->lines.items->place);
        findings_add(findings, finding, "of %s is on accesses to %s",
                     memory.ranks_faults   ? "page faults"
                     : memory.ranks_stores ? "the number of stores"
                     : memory.is_measured  ? "the latency of loads"
                                           : "CPU time",
                     finding.subject);
    }
}

/* The largest share of the top-down slots, or without slots the first ratio that is known. */
static void find_counters(const struct evidence *evidence, struct findings *findings) {
    AUTO(event_table_free) struct event_table events;
    event_table_of_totals(evidence->selection, &events);
    struct topdown topdown = trusted_topdown(&events, &events.whole);
    enum slot_fate most = SLOT_RETIRING;
    for (enum slot_fate fate = most; fate < SLOT_FATE_COUNT; fate++)
        most = topdown.shares[fate] > topdown.shares[most] ? fate : most;
    struct finding finding = of_share("slots", "uarch", topdown.shares[most]);
    finding.is_estimate = event_table_is_scaled(&events);
    if (!isnan(finding.share)) {
        findings_add(findings, finding, "of the slots go to \"%s\": %s", slot_fates[most].title,
                     slot_fates[most].meaning);
        return;
    }
    vec_for_each (ratio, &events.ratios) {
        double value = trusted_ratio(ratio, &events.whole);
        if (isnan(value))
            continue;
        finding.code = "counter-ratio";
        finding.figure = caveat_percent(value);
        if (!ratio->kind->is_share)
            snprintf(finding.figure.text, sizeof finding.figure.text, "%.2f", fmin(value, 1e9));
        findings_add(findings, finding, "%s", ratio->kind->phrase);
        return;
    }
}

void headlines_find(const struct selection *selection, const flat_vec *functions,
                    struct findings *headlines) {
    if (!selection->profile->events.len)
        return;
    struct evidence evidence = {
        .profile = selection->profile, .selection = selection, .functions = functions};
    find_hotspot(&evidence, headlines);
    find_kernel_time(&evidence, headlines);
    find_busiest_thread(&evidence, headlines);
    find_hot_objects(&evidence, headlines);
    find_counters(&evidence, headlines);
    headline_of_heap(selection, headlines);
}
