#include "analysis/findings/causes.h"

#include "analysis/caveats/cpu_time.h"
#include "analysis/findings/signs.h"
#include "analysis/memory/heap_use.h"
#include "profile/own_code.h"
#include "symbols/names/bare_name.h"

#define NO_PLACE UINT32_MAX

#define LEAST_FUNCTION_SHARE 0.1 /* of the time, for a function to be named as the place */
/* For the kinds of copy that have their own advice, and unlike memcpy are seldom needed. */
#define NEEDLESS_COPY_SHARE 0.15
#define LEAST_COPYING_SHARE 0.08
#define NEARLY_ALL 0.9

/* Entering and leaving the kernel costs the same whatever a call does there. So where a call's own
 * wrapper has this part of its time, the call does little. Measured: 11% for a read of one byte. */
#define WRAPPER_SHARE 0.06
/* Every program touches its memory once, so it takes more of that to stand out. */
#define FIRST_TOUCH_SHARE 0.5
/* The most that one small call or one fault is taken to cost, where the kernel was not sampled. */
#define MOST_NS_EACH 10e3

enum {
    LEAST_SAMPLES = 20,
    LEAST_PLACING_SAMPLES = 5,
    LEAST_CALLS = 1000,
    SMALL_CALL_BYTES = 1024,
    LEAST_FAULTS = 5000, /* for each process, since merely starting one takes hundreds */
    LEAST_FAULTS_A_PAGE = 3,
    SMALLEST_PAGE = 4096,
};

/* What a stack is doing, and for whom. */
struct verdict {
    uint32_t place;  /* the nearest own one, or NO_PLACE */
    uint16_t hidden; /* a bit for each cause */
    uint8_t sign;
    bool is_direct; /* no machine frame lies between it and own code */
};

struct judge {
    const struct profile *profile;
    const uint8_t *ranks;
    uint8_t *signs; /* by function: 1 + its sign, once that is known */
};

static uint8_t cached_sign(struct judge *judge, uint32_t function) {
    if (!judge->signs[function])
        judge->signs[function] =
            1 + sign_of(judge->profile, &judge->profile->functions.items[function]);
    return judge->signs[function] - 1;
}

static bool takes_over(const struct verdict *verdict, const struct sign *sign) {
    return sign->cause && !(verdict->hidden >> sign->cause & 1) &&
           (verdict->is_direct || !sign->is_direct) && sign->cause != signs[verdict->sign].cause;
}

/* From that of its caller. */
static struct verdict judge_frame(struct judge *judge, struct verdict verdict,
                                  const struct profile_frame *frame) {
    const struct profile *profile = judge->profile;
    bool is_searching = false, has_own_code = false;
    for (uint32_t level = frame->place_count; level-- > 0;) {
        uint32_t function = profile_place(profile, frame, level)->function;
        if (judge->ranks[function] == RANK_OWN) {
            has_own_code = true;
            if (!is_searching) /* A search's inlined predicate is a part of the search. */
                verdict =
                    (struct verdict){.place = profile->chains.items[frame->first_place + level],
                                     .hidden = verdict.hidden,
                                     .is_direct = true};
        } else if (!verdict.sign || signs[verdict.sign].yields) {
            uint8_t sign = cached_sign(judge, function);
            verdict.hidden |= (uint16_t)signs[sign].hides;
            if (takes_over(&verdict, &signs[sign])) {
                verdict.sign = sign;
                is_searching = signs[sign].cause == WASTE_SEARCH;
            }
        }
    }
    verdict.is_direct &= has_own_code;
    return verdict;
}

/* By frame: its innermost place if all its code is own, or else NO_PLACE. Most frames are such, and
 * their verdict hardly depends on their callers. The caller frees them. */
static uint32_t *find_own_frames(const struct profile *profile, const uint8_t *ranks) {
    uint32_t *places = memory_new(profile->frames.len, sizeof *places);
    for (size_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        places[i] = profile->chains.items[frame->first_place];
        for (uint32_t level = 0; level < frame->place_count; level++)
            if (ranks[profile_place(profile, frame, level)->function] != RANK_OWN)
                places[i] = NO_PLACE;
    }
    return places;
}

/* By stack; only those that are selected, and their callers. The caller frees them. */
static struct verdict *judge_stacks(const struct selection *selection, const uint8_t *ranks,
                                    const uint32_t *own_frames) {
    const struct profile *profile = selection->profile;
    AUTO_FREE bool *is_wanted = memory_new(profile->stacks.len, sizeof *is_wanted);
    vec_for_each (selected, &selection->stacks)
        is_wanted[selected->stack] = true;
    for (size_t stack = profile->stacks.len; stack-- > STACK_END_COUNT;)
        is_wanted[profile->stacks.items[stack].parent] |= is_wanted[stack];
    AUTO_FREE uint8_t *known = memory_new(profile->functions.len, 1);
    struct judge judge = {.profile = profile, .ranks = ranks, .signs = known};
    struct verdict *verdicts = memory_new(profile->stacks.len, sizeof *verdicts);
    for (uint32_t stack = 0; stack < profile->stacks.len; stack++) {
        struct recorded_stack at = profile->stacks.items[stack];
        if (stack_is_root(stack))
            verdicts[stack].place = NO_PLACE;
        else if (own_frames[at.frame] != NO_PLACE)
            verdicts[stack] = (struct verdict){.place = own_frames[at.frame],
                                               .hidden = verdicts[at.parent].hidden,
                                               .is_direct = true};
        else if (is_wanted[stack])
            verdicts[stack] =
                judge_frame(&judge, verdicts[at.parent], profile_leaf(profile, stack));
    }
    return verdicts;
}

static const struct profile_function *function_at(const struct profile *profile, uint32_t place) {
    return &profile->functions.items[profile->places.items[place].function];
}

/* The samples of one stack, or all those in a frame of own code. */
struct use {
    uint32_t place;
    const struct sign *sign;
    const struct profile_function *running; /* the function that holds the code */
    struct amount amount;
};

typedef VEC(struct use) use_vec;

/* Only a collector's threads count without own code. */
static void add_use(const struct profile *profile, const struct profile_frame *leaf,
                    struct verdict verdict, struct amount amount, use_vec uses[WASTE_COUNT]) {
    struct use use = {
        .place = verdict.place,
        .running =
            function_at(profile, profile->chains.items[leaf->first_place + leaf->place_count - 1]),
        .amount = amount};
    use.sign = &signs[use.running->unoptimised && !leaf->spin ? SIGN_UNOPTIMISED : verdict.sign];
    if (use.place != NO_PLACE || use.sign->cause == WASTE_COLLECTION)
        vec_push(&uses[use.sign->cause], use);
}

static void sort_by_cause(const struct selection *selection, use_vec uses[WASTE_COUNT]) {
    const struct profile *profile = selection->profile;
    AUTO_FREE uint8_t *ranks = code_ranks(profile);
    AUTO_FREE uint32_t *own_frames = find_own_frames(profile, ranks);
    AUTO_FREE struct verdict *verdicts = judge_stacks(selection, ranks, own_frames);
    AUTO_FREE struct amount *in_own = memory_new(profile->frames.len, sizeof *in_own);
    vec_for_each (selected, &selection->stacks) {
        if (stack_is_root(selected->stack))
            continue;
        uint32_t frame = profile->stacks.items[selected->stack].frame;
        if (own_frames[frame] != NO_PLACE)
            amount_add(&in_own[frame], selected->amount);
        else
            add_use(profile, &profile->frames.items[frame], verdicts[selected->stack],
                    selected->amount, uses);
    }
    for (size_t frame = 0; frame < profile->frames.len; frame++)
        if (in_own[frame].samples)
            add_use(profile, &profile->frames.items[frame],
                    (struct verdict){.place = own_frames[frame]}, in_own[frame], uses);
}

static struct amount sum_of(const use_vec *uses) {
    struct amount sum = {0};
    vec_for_each (use, uses)
        amount_add(&sum, use->amount);
    return sum;
}

/* The key with the highest value, or MAP_NO_KEY. */
static struct map_entry heaviest(const struct map *weights) {
    struct map_entry best = {.key = MAP_NO_KEY};
    for (struct map_entry *entry = NULL; (entry = map_next(weights, entry));)
        if (entry->value > best.value || (entry->value == best.value && entry->key < best.key))
            best = *entry;
    return best;
}

struct culprit {
    uint32_t place;  /* or NO_PLACE */
    uint64_t weight; /* of its function */
    const struct sign *sign;
};

/* The function that does most of it, and the line there that does. One cause is often spread over
 * several lines, so the function comes first. */
static struct culprit find_culprit(const struct profile *profile, const use_vec *uses) {
    AUTO(map_free) struct map by_function = {0}, by_place = {0}, by_sign = {0};
    bool has_cause = false;
    vec_for_each (use, uses)
        has_cause |= !use->sign->is_aftermath;
    vec_for_each (use, uses)
        if (use->place != NO_PLACE && !(has_cause && use->sign->is_aftermath))
            map_insert(&by_function, profile->places.items[use->place].function, NULL)->value +=
                use->amount.weight;
    uint64_t function = heaviest(&by_function).key, weight = 0;
    vec_for_each (use, uses) {
        bool is_there =
            use->place != NO_PLACE && profile->places.items[use->place].function == function;
        weight += is_there ? use->amount.weight : 0;
        if (has_cause && use->sign->is_aftermath)
            continue;
        if (is_there)
            map_insert(&by_place, use->place, NULL)->value += use->amount.weight;
        if (is_there || !by_function.len)
            map_insert(&by_sign, (uint64_t)(use->sign - signs), NULL)->value += use->amount.weight;
    }
    return (struct culprit){.place = by_place.len ? (uint32_t)heaviest(&by_place).key : NO_PLACE,
                            .weight = weight,
                            .sign = &signs[by_sign.len ? heaviest(&by_sign).key : 0]};
}

struct inquiry {
    const struct selection *selection;
    use_vec uses[WASTE_COUNT];
    struct usage counts; /* of the whole run */
    bool is_in_ns;
    double unseen; /* the weight that the kernel's time would have, if that was not sampled */
    double total;  /* with that */
    bool copies_are_fresh; /* see charge_fresh_copies */
};

/* A finding in the making. */
struct draft {
    struct finding finding;
    struct culprit culprit;
    struct amount sampled;
    double weight, least_share;
    struct buffer details; /* sentences after the first */
};

static void add_unseen_time(const struct inquiry *inquiry, struct draft *draft) {
    draft->weight += inquiry->unseen;
    draft->finding.is_estimate = true;
}

/* Tells small calls from large ones by the kernel's counts where it has any, and else by the time
 * of their wrappers. */
static bool confirm_system_calls(const struct inquiry *inquiry, struct draft *draft) {
    const struct usage *counts = &inquiry->counts;
    struct amount in_wrappers = {0};
    vec_for_each (use, &inquiry->uses[WASTE_SYSTEM_CALLS])
        if (!use->running->kernel)
            amount_add(&in_wrappers, use->amount);
    bool lacks_kernel = in_wrappers.samples == draft->sampled.samples;
    if (inquiry->unseen > 0)
        add_unseen_time(inquiry, draft);
    double wrapper_share = (double)in_wrappers.weight / draft->weight;
    if (!draft->culprit.sign->moves_bytes || !counts->io_calls)
        return in_wrappers.samples >= LEAST_SAMPLES / 2 && wrapper_share >= WRAPPER_SHARE &&
               (!lacks_kernel || inquiry->unseen > 0) &&
               (double)counts->page_faults * MOST_NS_EACH / 10 < draft->weight;
    uint64_t bytes = (counts->io_bytes + counts->io_calls / 2) / counts->io_calls;
    buffer_printf(&draft->details, " The run made %s reads and writes, of %s byte%s on average.",
                  text_count(counts->io_calls).text, text_count(bytes).text, bytes == 1 ? "" : "s");
    bool explains_kernel = in_wrappers.samples >= LEAST_PLACING_SAMPLES &&
                           counts->io_calls >= counts->page_faults &&
                           inquiry->unseen <= (double)counts->io_calls * MOST_NS_EACH;
    return counts->io_calls >= LEAST_CALLS && bytes < SMALL_CALL_BYTES &&
           (inquiry->unseen <= 0 || explains_kernel);
}

/* Without samples of the kernel, the instruction that faults still gets some, of about an eighth of
 * the kernel's time. A line that has much more than that is busy with something else. */
static struct culprit guess_faulting_line(const struct inquiry *inquiry) {
    const struct profile *profile = inquiry->selection->profile;
    AUTO_VEC use_vec filling = {0}, others = {0};
    vec_for_each (use, &inquiry->uses[WASTE_COPYING])
        vec_push(&filling, *use);
    vec_for_each (use, &inquiry->uses[WASTE_NONE])
        vec_push(strstr(profile_string(profile, use->running->plain_name), "memset") ? &filling
                                                                                     : &others,
                 *use);
    struct amount all = inquiry->selection->total;
    bool fills = sum_of(&filling).weight >= all.weight / 4;
    struct culprit culprit = find_culprit(profile, fills ? &filling : &others);
    bool is_clear = all.samples >= LEAST_PLACING_SAMPLES &&
                    (fills || (culprit.weight >= all.weight / 2 &&
                               (double)culprit.weight <= inquiry->unseen / 3));
    return (struct culprit){.place = is_clear ? culprit.place : NO_PLACE, .sign = &signs[0]};
}

static uint64_t faults_of_each_process(const struct inquiry *inquiry) {
    return inquiry->counts.page_faults / (inquiry->selection->profile->processes.len ?: 1);
}

static bool faults_explain_unseen_time(const struct inquiry *inquiry) {
    const struct usage *counts = &inquiry->counts;
    return inquiry->unseen > 0 && faults_of_each_process(inquiry) >= LEAST_FAULTS &&
           counts->page_faults > counts->io_calls &&
           counts->io_bytes / SMALLEST_PAGE < counts->page_faults / 2 &&
           inquiry->unseen <= (double)counts->page_faults * MOST_NS_EACH;
}

static bool confirm_page_faults(const struct inquiry *inquiry, struct draft *draft) {
    const struct usage *counts = &inquiry->counts;
    bool repeats = counts->peak_pages &&
                   faults_of_each_process(inquiry) / LEAST_FAULTS_A_PAGE >= counts->peak_pages;
    if (counts->page_faults)
        buffer_printf(&draft->details, " The run had %s", text_count(counts->page_faults).text);
    if (repeats)
        buffer_printf(&draft->details, ", and never held more than %s pages",
                      text_count(counts->peak_pages).text);
    buffer_add_text(&draft->details, counts->page_faults ? "." : "");
    if (!repeats) {
        draft->least_share = FIRST_TOUCH_SHARE;
        draft->finding.advice = "Touch less fresh memory: reuse what you have, or ask for huge "
                                "pages with madvise(MADV_HUGEPAGE).";
    }
    if (inquiry->unseen <= 0)
        return !draft->culprit.sign->is_aftermath;
    add_unseen_time(inquiry, draft);
    draft->culprit = guess_faulting_line(inquiry);
    draft->finding.rerun = "-e page-faults";
    return faults_explain_unseen_time(inquiry) && !inquiry->copies_are_fresh;
}

/* Where each copy is a new object, as it always is in Python, what the line spends on getting
 * memory is a part of the copying. */
static void charge_fresh_copies(struct inquiry *inquiry) {
    const struct profile *profile = inquiry->selection->profile;
    struct culprit copier = find_culprit(profile, &inquiry->uses[WASTE_COPYING]);
    inquiry->copies_are_fresh =
        copier.place != NO_PLACE &&
        (double)copier.weight >= LEAST_COPYING_SHARE * (double)inquiry->selection->total.weight &&
        (copier.sign->makes_new ||
         language_of(profile_string(profile, profile->places.items[copier.place].file)) ==
             LANGUAGE_PYTHON);
    static const enum waste getting[] = {WASTE_ALLOCATION, WASTE_PAGE_FAULTS};
    for (size_t i = 0; inquiry->copies_are_fresh && i < ARRAY_LEN(getting); i++) {
        use_vec *uses = &inquiry->uses[getting[i]];
        size_t kept = 0;
        vec_for_each (use, uses)
            if (use->place == copier.place)
                vec_push(&inquiry->uses[WASTE_COPYING], (struct use){.place = use->place,
                                                                     .sign = copier.sign,
                                                                     .running = use->running,
                                                                     .amount = use->amount});
            else
                uses->items[kept++] = *use;
        uses->len = kept;
    }
}

static bool confirm_copying(const struct inquiry *inquiry, struct draft *draft) {
    if (draft->culprit.sign->advice)
        draft->least_share = NEEDLESS_COPY_SHARE;
    if (inquiry->copies_are_fresh)
        buffer_add_text(&draft->details, " That includes getting the memory for the copies.");
    if (inquiry->copies_are_fresh && faults_explain_unseen_time(inquiry))
        add_unseen_time(inquiry, draft);
    return true;
}

static bool confirm_allocation(const struct inquiry *inquiry, struct draft *draft) {
    if (profile_has_heap(inquiry->selection->profile))
        draft->finding.view = "heap";
    else if (!draft->culprit.sign->yields) /* Go's allocator is not one that can be followed. */
        draft->finding.rerun = "-A heap";
    /* Freeing without allocating is the end of the copies or patterns that another finding is
     * about. */
    uint64_t allocating = 0;
    vec_for_each (use, &inquiry->uses[WASTE_ALLOCATION])
        allocating += use->sign->is_aftermath ? 0 : use->amount.weight;
    uint64_t others =
        sum_of(&inquiry->uses[WASTE_COPYING]).weight + sum_of(&inquiry->uses[WASTE_REGEX]).weight;
    return allocating >= draft->sampled.weight / 4 || others < draft->sampled.weight;
}

/* For the causes that take more than their share to be sure of. */
static bool (*const confirmations[WASTE_COUNT])(const struct inquiry *, struct draft *) = {
    [WASTE_SYSTEM_CALLS] = confirm_system_calls,
    [WASTE_PAGE_FAULTS] = confirm_page_faults,
    [WASTE_ALLOCATION] = confirm_allocation,
    [WASTE_COPYING] = confirm_copying,
};

static bool is_large_enough(const struct inquiry *inquiry, enum waste cause,
                            const struct draft *draft) {
    return draft->weight >= draft->least_share * inquiry->total &&
           (draft->finding.is_estimate || draft->sampled.samples >= LEAST_SAMPLES) &&
           (!inquiry->is_in_ns || draft->weight >= causes[cause].least_ns);
}

/* False if there is no place that the user could change, as in a stripped program, or none that
 * matters. */
static bool place_draft(const struct inquiry *inquiry, enum waste cause, struct draft *draft) {
    const struct profile *profile = inquiry->selection->profile;
    struct culprit culprit = draft->culprit;
    if (culprit.place == NO_PLACE)
        return cause == WASTE_COLLECTION || draft->finding.rerun;
    double part = culprit.weight ? (double)culprit.weight / (double)draft->sampled.weight : 1;
    if (function_at(profile, culprit.place)->unnamed)
        return cause == WASTE_SYSTEM_CALLS;
    if (part * draft->weight < LEAST_FUNCTION_SHARE * inquiry->total && cause != WASTE_UNOPTIMISED)
        return cause == WASTE_COLLECTION;
    finding_set_place(&draft->finding, profile, culprit.place);
    AUTO_FREE char *name = bare_name(draft->finding.function);
    if (part < NEARLY_ALL)
        buffer_printf(&draft->details, " %s accounts for %s of that time.", name,
                      caveat_percent(part).text);
    return true;
}

static void find_cause(const struct inquiry *inquiry, enum waste cause, struct findings *findings) {
    const struct cause_words *words = &causes[cause];
    struct draft draft = {
        .finding = {.code = words->code, .view = cause == WASTE_COLLECTION ? "tree" : "source"},
        .culprit = find_culprit(inquiry->selection->profile, &inquiry->uses[cause]),
        .sampled = sum_of(&inquiry->uses[cause]),
        .least_share = words->least_share,
    };
    draft.weight = (double)draft.sampled.weight;
    struct finding *finding = &draft.finding;
    if ((!confirmations[cause] || confirmations[cause](inquiry, &draft)) &&
        is_large_enough(inquiry, cause, &draft) && place_draft(inquiry, cause, &draft)) {
        finding->share = draft.weight / inquiry->total;
        finding->figure = caveat_percent(finding->share);
        finding->advice = finding->advice ?: draft.culprit.sign->advice
                          ?: words->advice[language_of(finding->file ?: "")]
                          ?: words->advice[LANGUAGE_ANY];
        findings_add(findings, *finding, "of the CPU time %s.%s", words->evidence,
                     buffer_string(&draft.details));
    }
    buffer_free(&draft.details);
}

/* The kernel's time is measured only for a run as a whole, so a filter leaves it unknown. */
static void count_whole_run(struct inquiry *inquiry) {
    const struct selection *selection = inquiry->selection;
    struct usage *counts = &inquiry->counts;
    vec_for_each (input, &selection->profile->inputs) {
        const struct usage *usage = &input->recording->usage;
        counts->page_faults += usage->page_faults;
        counts->io_calls += usage->io_calls;
        counts->io_bytes += usage->io_bytes;
        if (usage->peak_pages > counts->peak_pages)
            counts->peak_pages = usage->peak_pages;
    }
    if (inquiry->is_in_ns && !selection->filtered)
        inquiry->unseen =
            (double)cpu_time_account(selection->profile, selection->event).gaps[GAP_KERNEL];
    inquiry->total = (double)selection->total.weight + inquiry->unseen;
}

void findings_of_causes(const struct selection *selection, struct findings *findings) {
    const struct event_info *event = &selection->profile->events.items[selection->event].info;
    if (!(event->flags & EVENT_CPU_TIME) || !selection->total.weight)
        return;
    struct selection whole = selection->own ? selection_with_libraries(selection) : *selection;
    struct inquiry inquiry = {.selection = &whole, .is_in_ns = event->unit == UNIT_NANOSECONDS};
    count_whole_run(&inquiry);
    sort_by_cause(&whole, inquiry.uses);
    charge_fresh_copies(&inquiry);
    for (enum waste cause = WASTE_NONE + 1; cause < WASTE_COUNT; cause++)
        find_cause(&inquiry, cause, findings);
    for (enum waste cause = WASTE_NONE; cause < WASTE_COUNT; cause++)
        vec_free(&inquiry.uses[cause]);
    if (selection->own)
        vec_free(&whole.stacks);
}
