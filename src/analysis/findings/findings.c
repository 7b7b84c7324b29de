#include "analysis/findings/findings.h"

#include "analysis/event_table.h"
#include "analysis/findings/heap.h"
#include "analysis/findings/own_lines.h"
#include "analysis/memory/memory.h"
#include "analysis/memory/sharing.h"
#include "analysis/threads/findings.h"
#include "base/text.h"
#include "symbols/names/bare_name.h"

#include <inttypes.h>
#include <math.h>

/* The least shares that are worth a finding. */
#define HOTSPOT_SHARE 0.05
#define KERNEL_SHARE 0.2
#define COLLECTION_SHARE 0.1
#define THREAD_SHARE 0.8
#define OBJECT_SHARE 0.1

enum {
    LEAST_SAMPLES = 20, /* with fewer, which row comes first is chance */
    MOST_OF_A_KIND = 2,
};

void findings_add(struct findings *findings, struct finding finding, const char *format, ...) {
    AUTO_FREE char *rest = FORMATTED(format);
    AUTO_FREE char *text =
        string_format("%s%s%s", finding.figure.text, *finding.figure.text ? " " : "", rest);
    finding.text = text;
    const char **strings[] = {&finding.text, &finding.subject, &finding.advice, &finding.function,
                              &finding.file};
    for (size_t i = 0; i < ARRAY_LEN(strings); i++)
        if (*strings[i])
            *strings[i] = arena_string(&findings->arena, *strings[i]);
    vec_push(&findings->list, finding);
}

void findings_free(struct findings *findings) {
    vec_free(&findings->list);
    arena_free(&findings->arena);
}

/* What a rule judges. */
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

static void set_place(struct finding *finding, const struct profile *profile, uint32_t number) {
    const struct place *place = &profile->places.items[number];
    finding->function = profile_string(profile, profile->functions.items[place->function].name);
    finding->file = profile_string(profile, place->file);
    finding->line = place->line;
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
    if (!lines.len || lines.items->callee != 1 + hottest->key)
        return false;
    set_place(&finding, evidence->profile, lines.items->place);
    AUTO_FREE char *caller = bare_name(finding.function);
    findings_add(findings, finding, "is in %s, %s of that for %s", finding.subject,
                 caveat_percent(amount_share(lines.items->callee_amount, hottest->self)).text,
                 caller);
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
        /* A runtime's chore, such as compiling, is no function that the user could change. */
        uint32_t module = evidence->profile->functions.items[rows->key].module;
        if (evidence->profile->modules.items[module].recorded->info.kind == MODULE_INTERPRETED)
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

/* No stack has two of one collector's functions. */
static const struct collector {
    const char *modules, *functions; /* lists for text_is_listed */
    const char *advice;
} collectors[] = {
    {"[java]", "[garbage*", "Allocate less, keep less alive, or give the JVM more heap with -Xmx."},
    {"[javascript]", "[garbage*",
     "Allocate less, keep less alive, or give Node a larger --max-semi-space-size."},
    {"[python]", "[garbage*",
     "Make fewer containers, call gc.freeze() once lasting data is loaded, or raise "
     "gc.set_threshold()."},
    {"*", "runtime.gcBgMarkWorker runtime.gcAssistAlloc runtime.bgsweep",
     "Allocate less, keep fewer pointers alive, or raise GOGC."},
};

static bool is_collector(const struct profile *profile, const struct profile_function *function,
                         const struct collector *collector) {
    return text_is_listed(profile_string(profile, function->module_name), collector->modules) &&
           text_is_listed(profile_string(profile, function->plain_name), collector->functions);
}

static void find_collector(const struct selection *selection, const struct collector *collector,
                           struct findings *findings) {
    const struct profile *profile = selection->profile;
    bool is_there = false;
    vec_for_each (function, &profile->functions)
        is_there = is_there || is_collector(profile, function, collector);
    if (!is_there)
        return;
    AUTO_VEC flat_vec rows = {0};
    error_free(flat_make(selection, &groupings[BY_FUNCTION], &rows));
    struct amount collecting = {0};
    vec_for_each (row, &rows)
        if (is_collector(profile, &profile->functions.items[row->key], collector))
            amount_add(&collecting, row->total);
    struct finding finding =
        of_share("garbage-collection", "tree", amount_share(collecting, selection->total));
    finding.advice = collector->advice;
    if (finding.share >= COLLECTION_SHARE)
        findings_add(findings, finding, "of the CPU time is in garbage collection");
}

static void find_garbage_collection(const struct evidence *evidence, struct findings *findings) {
    if (evidence->selection->total.samples < LEAST_SAMPLES ||
        !(event_of(evidence)->flags & EVENT_CPU_TIME))
        return;
    for (size_t i = 0; i < ARRAY_LEN(collectors); i++)
        find_collector(evidence->selection, &collectors[i], findings);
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

/* CPU time is measured only for a run as a whole, so a filter leaves nothing to judge. */
static void find_unseen_waiting(const struct evidence *evidence, struct findings *findings) {
    double share = profile_unseen_waiting(evidence->profile);
    struct finding finding = of_share("mostly-waiting", "summary", share);
    finding.advice = "Waiting is not in these samples. Record with -A waits to see where and why.";
    if (share > 0 && !evidence->selection->filtered)
        findings_add(findings, finding, "of the run was spent waiting, or waiting for a CPU");
}

static void find_waits(const struct evidence *evidence, struct findings *findings) {
    if (!profile_has_waits(evidence->profile))
        return;
    AUTO(waits_found_free) struct waits_found waits;
    waits_find(evidence->selection, &waits);
    findings_of_waits(&waits, findings);
}

static void find_scaling(const struct evidence *evidence, struct findings *findings) {
    const struct profile *profile = evidence->profile;
    if (profile_cpu_event(profile) == profile->events.len || !profile_may_be_parallel(profile))
        return;
    AUTO(scaling_free) struct scaling scaling;
    scaling_find(evidence->selection, &scaling);
    findings_of_scaling(profile, &scaling, findings);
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
        set_place(&finding, evidence->profile, use->lines.items->place);
        findings_add(findings, finding, "of %s is on accesses to %s",
                     memory.ranks_faults   ? "page faults"
                     : memory.ranks_stores ? "the number of stores"
                     : memory.is_measured  ? "the latency of loads"
                                           : "CPU time",
                     finding.subject);
    }
}

static void find_shared_lines(const struct evidence *evidence, struct findings *findings) {
    if (!profile_address_flags(evidence->profile))
        return;
    AUTO(sharing_free) struct sharing sharing;
    sharing_make(evidence->selection, &sharing);
    for (size_t i = 0; i < sharing.lines.len && i < MOST_OF_A_KIND; i++) {
        const struct shared_line *line = &sharing.lines.items[i];
        AUTO_FREE char *advice = sharing_advice(line);
        struct finding finding = {
            .code = line->is_false ? "false-sharing" : "true-sharing",
            .view = "sharing",
            .subject = line->object ? line->object->name : "[unknown]",
            .advice = advice,
            .share = (double)line->samples / (double)sharing.samples,
            .is_estimate = !sharing.is_measured,
        };
        vec_for_each (part, &line->parts)
            if (part->writes && part->places.len && !finding.function)
                set_place(&finding, evidence->profile, part->places.items[0]);
        findings_add(findings, finding, "%s sharing in %s, between %s threads",
                     line->is_false ? "False" : "True", finding.subject,
                     text_count(line->tids.len).text);
    }
}

static void find_heap_use(const struct evidence *evidence, struct findings *findings) {
    findings_of_heap(evidence->selection, evidence->functions, findings);
    findings_of_allocator_time(evidence->selection, findings);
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

static const struct {
    void (*find)(const struct evidence *evidence, struct findings *findings);
    bool repeats_a_table; /* and so is run only where `functions` is given */
} rules[] = {
    {find_waits},
    {find_scaling},
    {find_unseen_waiting},
    {find_shared_lines},
    {find_hot_objects, .repeats_a_table = true},
    {find_heap_use},
    {find_counters, .repeats_a_table = true},
    {find_hotspot, .repeats_a_table = true},
    {find_kernel_time, .repeats_a_table = true},
    {find_garbage_collection},
    {find_busiest_thread, .repeats_a_table = true},
};

static int larger_share_first(const void *a, const void *b) {
    const struct finding *one = a, *other = b;
    /* fmax turns NAN into its other argument. */
    return COMPARE(fmax(other->share, -1), fmax(one->share, -1)) ?: strcmp(one->text, other->text);
}

void findings_find(const struct selection *selection, const flat_vec *functions,
                   struct findings *findings) {
    struct evidence evidence = {selection->profile, selection, functions};
    size_t first = findings->list.len;
    for (size_t i = 0; i < ARRAY_LEN(rules) && selection->profile->events.len; i++)
        if (functions || !rules[i].repeats_a_table)
            rules[i].find(&evidence, findings);
    if (findings->list.len > first)
        qsort(findings->list.items + first, findings->list.len - first,
              sizeof *findings->list.items, larger_share_first);
}
