#include "doctor/known_answers.h"

#include "base/text.h"
#include "events/topdown.h"

#include <math.h>

/* A share may be off by so many standard errors, and by the slack besides: the workload's own
 * account gives a routine the interrupts that came while it ran, and clock speeds vary. */
#define DEVIATIONS 4
#define SHARE_SLACK 0.04
#define NEARLY_ALL 0.9
#define TOTAL_SLACK 0.25 /* between the samples' weights and the whole that they stand for */
#define COUNT_SLACK 0.03
#define SLOWEST_GHZ 0.05
#define FASTEST_GHZ 8.0

enum {
    FEWEST_FOR_SHARES = 200,
    FEWEST_SAMPLES = 20,
    QUICKEST_MISS_CYCLES = 20, /* slower than any hit in L1, and quicker than any in L3 */
};

/* Gives `holds`, and puts the text into the finding if it does not. */
__attribute__((format(printf, 3, 4))) static bool require(bool holds, struct buffer *finding,
                                                          const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!holds)
        buffer_vprintf(finding, format, arguments);
    va_end(arguments);
    return holds;
}

static double part_of(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

/* One event's samples. */
struct sums {
    double weight[ROUTINE_COUNT], all_weight;
    size_t samples[ROUTINE_COUNT];
    double effective_samples; /* as many of equal weight would tell as much */
};

static struct sums sums_of(const struct evidence *evidence, size_t event) {
    struct sums sums = {0};
    double squares = 0;
    vec_for_each (sample, &evidence->samples) {
        if (sample->event != event)
            continue;
        sums.weight[sample->routine] += sample->weight;
        sums.samples[sample->routine]++;
        sums.all_weight += sample->weight;
        squares += sample->weight * sample->weight;
    }
    sums.effective_samples = part_of(sums.all_weight * sums.all_weight, squares);
    return sums;
}

static bool has_samples(const struct evidence *evidence, const struct sums *sums, double fewest,
                        struct buffer *finding) {
    return require(evidence->events.items->count > 0, finding, "the counter stayed at zero") &&
           require(sums->effective_samples >= fewest, finding,
                   "its %zu samples are worth only %.0f of equal weight, where %.0f are needed",
                   evidence->samples.len, sums->effective_samples, fewest);
}

static double total_of(const uint64_t by_routine[ROUTINE_COUNT], enum routine last) {
    double total = 0;
    for (enum routine routine = 0; routine <= last; routine++)
        total += (double)by_routine[routine];
    return total;
}

/* `known` is what the routines up to `last` did, and nothing else should have samples. */
static bool shares_agree(const struct sums *sums, const uint64_t known[ROUTINE_COUNT],
                         enum routine last, struct buffer *finding) {
    AUTO(buffer_free) struct buffer seen_text = {0}, known_text = {0};
    bool agree = true;
    for (enum routine routine = 0; routine <= last; routine++) {
        double seen = part_of(sums->weight[routine], sums->all_weight);
        double right = part_of((double)known[routine], total_of(known, last));
        double error = sqrt(right * (1 - right) / sums->effective_samples);
        agree &= fabs(seen - right) <= DEVIATIONS * error + SHARE_SLACK;
        buffer_printf(&seen_text, "%s%.0f", routine ? ":" : "", 100 * seen);
        buffer_printf(&known_text, "%s%.0f", routine ? ":" : "", 100 * right);
    }
    double astray = 1;
    for (enum routine routine = 0; routine <= last; routine++)
        astray -= part_of(sums->weight[routine], sums->all_weight);
    if (!require(astray <= SHARE_SLACK, finding,
                 "%.0f%% of the samples fell on code that hardly ran", 100 * astray))
        return false;
    buffer_printf(finding, "a split of %s%s came out as %s", buffer_string(&known_text),
                  last == ROUTINE_KERNEL ? ", the last in the kernel," : "",
                  buffer_string(&seen_text));
    return agree;
}

static bool callers_agree(const struct evidence *evidence, struct buffer *finding) {
    double all = 0, right = 0;
    vec_for_each (sample, &evidence->samples) {
        all += sample->routine <= ROUTINE_THIRD;
        right += sample->routine <= ROUTINE_THIRD && sample->has_right_caller;
    }
    return require(right >= NEARLY_ALL * all, finding,
                   "only %.0f%% of the samples have the right caller", 100 * part_of(right, all));
}

static bool total_agrees(const struct sums *sums, double whole, const char *what,
                         struct buffer *finding) {
    double part = part_of(sums->all_weight, whole);
    return require(fabs(part - 1) <= TOTAL_SLACK, finding, "the samples add up to %.0f%% of %s",
                   100 * part, what);
}

bool answer_time_split(const struct evidence *evidence, struct buffer *finding) {
    const struct observed_event *event = evidence->events.items;
    struct sums sums = sums_of(evidence, 0);
    enum routine last = event->flags & EVENT_NO_KERNEL ? ROUTINE_THIRD : ROUTINE_KERNEL;
    double cpu_ns = total_of(evidence->done.cpu_ns, last), ghz = event->count / cpu_ns;
    bool is_timer = event->unit == UNIT_NANOSECONDS;
    return has_samples(evidence, &sums, FEWEST_FOR_SHARES, finding) &&
           require(is_timer || (ghz >= SLOWEST_GHZ && ghz <= FASTEST_GHZ), finding,
                   "it counted cycles as of a clock of %.3g GHz", ghz) &&
           total_agrees(&sums, is_timer ? cpu_ns : event->count,
                        is_timer ? "the CPU time" : "the count", finding) &&
           callers_agree(evidence, finding) &&
           shares_agree(&sums, evidence->done.cpu_ns, last, finding);
}

static double instructions_done(const struct evidence *evidence) {
    return SPIN_INSTRUCTIONS * total_of(evidence->done.steps, ROUTINE_THIRD);
}

bool answer_instruction_split(const struct evidence *evidence, struct buffer *finding) {
    struct sums sums = sums_of(evidence, 0);
    return has_samples(evidence, &sums, FEWEST_FOR_SHARES, finding) &&
           total_agrees(&sums, instructions_done(evidence), "the instructions that ran", finding) &&
           callers_agree(evidence, finding) &&
           shares_agree(&sums, evidence->done.steps, ROUTINE_THIRD, finding);
}

bool answer_instruction_count(const struct evidence *evidence, struct buffer *finding) {
    double counted = evidence->events.items->count, known = instructions_done(evidence);
    buffer_printf(finding, "of %s instructions it counted %.1f%%", text_count((uint64_t)known).text,
                  100 * counted / known);
    return fabs(counted / known - 1) <= COUNT_SLACK;
}

/* Two routines have the same code and take the same time, and only one causes the event. */
struct contrast {
    enum routine guilty, innocent;
    double fewest, most; /* events for each step of the guilty one */
    const char *step, *guilty_name;
};

static bool contrast_shows(const struct evidence *evidence, struct contrast contrast,
                           struct buffer *finding) {
    struct sums sums = sums_of(evidence, 0);
    if (!has_samples(evidence, &sums, FEWEST_SAMPLES, finding))
        return false;
    double guilty = sums.weight[contrast.guilty];
    double share = part_of(guilty, guilty + sums.weight[contrast.innocent]);
    double rate = guilty / (double)evidence->done.steps[contrast.guilty];
    buffer_printf(finding, "of two loops, the one with %s got %.0f%%, and %.2f for each %s",
                  contrast.guilty_name, 100 * share, rate, contrast.step);
    bool shows = share >= NEARLY_ALL && rate >= contrast.fewest && rate <= contrast.most;
    return require(shows, finding, "; right would be over %.0f%%, and %g to %g", 100 * NEARLY_ALL,
                   contrast.fewest, contrast.most);
}

bool answer_branch_misses(const struct evidence *evidence, struct buffer *finding) {
    return contrast_shows(evidence,
                          (struct contrast){.guilty = ROUTINE_COIN,
                                            .innocent = ROUTINE_STEADY,
                                            .fewest = 0.25,
                                            .most = 1,
                                            .step = "branch",
                                            .guilty_name = "a random branch"},
                          finding);
}

/* Processors differ in the cache that they mean, and in whether page walks and prefetches count. */
bool answer_cache_misses(const struct evidence *evidence, struct buffer *finding) {
    return contrast_shows(evidence,
                          (struct contrast){.guilty = ROUTINE_FAR,
                                            .innocent = ROUTINE_NEAR,
                                            .fewest = 0.05,
                                            .most = 8,
                                            .step = "load",
                                            .guilty_name = "a large object"},
                          finding);
}

bool answer_cycles_per_instruction(const struct evidence *evidence, struct buffer *finding) {
    struct sums cycles = sums_of(evidence, 0), instructions = sums_of(evidence, 1);
    if (!has_samples(evidence, &cycles, FEWEST_FOR_SHARES, finding))
        return false;
    double busy = part_of(instructions.weight[ROUTINE_FIRST], cycles.weight[ROUTINE_FIRST]);
    double stalled = part_of(instructions.weight[ROUTINE_FAR], cycles.weight[ROUTINE_FAR]);
    buffer_printf(finding,
                  "instructions a cycle were %.2f in a loop that waits for memory, and %.2f in one "
                  "that never waits",
                  stalled, busy);
    return require(instructions.samples[ROUTINE_FIRST] >= FEWEST_SAMPLES &&
                       cycles.samples[ROUTINE_FAR] >= FEWEST_SAMPLES && busy >= 2 * stalled &&
                       busy > 0,
                   finding, "; the second should be at least twice the first");
}

/* Of one routine, or with ROUTINE_COUNT of all. */
static measure_vec measures_of(const struct evidence *evidence, enum routine routine) {
    measure_vec measures = {0};
    for (size_t i = 0; i < evidence->events.len; i++) {
        struct sums sums = sums_of(evidence, i);
        vec_push(&measures,
                 (struct measure){.name = evidence->events.items[i].name,
                                  .flags = evidence->events.items[i].flags,
                                  .value = routine == ROUTINE_COUNT ? sums.all_weight
                                                                    : sums.weight[routine]});
    }
    return measures;
}

/* Of the slots that the core's other thread left. */
static double own_share(const struct topdown *topdown, enum slot_fate fate) {
    double other = topdown->shares[SLOT_OTHER_THREAD];
    return topdown->shares[fate] / (isnan(other) ? 1 : 1 - other);
}

bool answer_top_down(const struct evidence *evidence, struct buffer *finding) {
    AUTO_VEC measure_vec whole = measures_of(evidence, ROUTINE_COUNT);
    AUTO_VEC measure_vec far = measures_of(evidence, ROUTINE_FAR);
    AUTO_VEC measure_vec first = measures_of(evidence, ROUTINE_FIRST);
    const struct topdown_model *model = topdown_model_of(&whole);
    if (!require(model, finding, "not all of its events were sampled"))
        return false;
    struct topdown stalled = topdown_of(model, &far, &whole),
                   busy = topdown_of(model, &first, &whole);
    double waiting = own_share(&stalled, SLOT_BACK_END),
           not_waiting = own_share(&busy, SLOT_BACK_END);
    if (!require(!isnan(waiting) && !isnan(not_waiting), finding, "its counters gave no slots"))
        return false;
    buffer_printf(finding,
                  "the back end had %.0f%% of a loop that waits for memory, and %.0f%% of one that "
                  "never waits",
                  100 * waiting, 100 * not_waiting);
    double retiring = own_share(&busy, SLOT_RETIRING);
    return require(waiting >= 0.6 && not_waiting <= 0.4, finding,
                   "; right would be over 60%%, and under 40%%") &&
           require(retiring >= 0.2 && retiring >= 2 * own_share(&stalled, SLOT_RETIRING), finding,
                   ", but only %.0f%% of the second retired", 100 * retiring);
}

bool answer_estimated_addresses(const struct evidence *evidence, struct buffer *finding) {
    double all = 0, right = 0, wrong = 0;
    vec_for_each (sample, &evidence->samples) {
        if (sample->routine != ROUTINE_FAR)
            continue;
        all++;
        right += sample->has_address && sample->object == OBJECT_FAR;
        wrong += sample->has_address && sample->object != OBJECT_FAR;
    }
    if (!require(all >= FEWEST_SAMPLES, finding, "the loop had only %.0f samples", all))
        return false;
    buffer_printf(finding,
                  "of a loop that waits for one object, %.0f%% went to that object and %.0f%% to "
                  "others",
                  100 * right / all, 100 * wrong / all);
    return right >= all / 2 && wrong <= (1 - NEARLY_ALL) * all;
}

/* The accesses of the mixed routine. */
struct access_sums {
    double located, misplaced;
    double far_loads, far_misses, far_cycles;
    double far_weight, load_weight; /* as the memory view weighs them */
};

static struct access_sums access_sums_of(const struct evidence *evidence) {
    struct access_sums sums = {0};
    vec_for_each (sample, &evidence->samples) {
        if (sample->routine != ROUTINE_MIXED || !sample->has_address)
            continue;
        bool is_load = sample->operation == OPERATION_LOAD;
        sums.located++;
        sums.misplaced += is_load ? sample->object != OBJECT_FAR && sample->object != OBJECT_NEAR
                                  : sample->object != OBJECT_WRITTEN;
        if (!is_load)
            continue;
        double weight = sample->weight * (sample->latency ? sample->latency : 1);
        sums.load_weight += weight;
        if (sample->object != OBJECT_FAR)
            continue;
        sums.far_loads++;
        sums.far_misses += sample->level != LEVEL_L1 && sample->level != LEVEL_UNKNOWN;
        sums.far_cycles += sample->latency;
        sums.far_weight += weight;
    }
    return sums;
}

bool answer_measured_addresses(const struct evidence *evidence, struct buffer *finding) {
    struct access_sums sums = access_sums_of(evidence);
    double share = part_of(sums.far_weight, sums.load_weight);
    double cycles = part_of(sums.far_cycles, sums.far_loads);
    bool agrees =
        require(sums.located >= FEWEST_SAMPLES, finding,
                "only %.0f of %zu samples had an address in the loop that ran", sums.located,
                evidence->samples.len) &&
        require(sums.misplaced <= (1 - NEARLY_ALL) * sums.located, finding,
                "%.0f%% of the accesses had the wrong address or direction",
                100 * sums.misplaced / sums.located) &&
        require(sums.far_loads >= FEWEST_SAMPLES / 4.0, finding,
                "only %.0f of %.0f accesses were loads of the object that misses the caches",
                sums.far_loads, sums.located) &&
        require(sums.far_misses >= sums.far_loads / 2, finding,
                "only %.0f%% of the loads that miss L1 were said to",
                100 * sums.far_misses / sums.far_loads) &&
        require(cycles >= QUICKEST_MISS_CYCLES, finding,
                "loads that miss the caches were said to take %.0f cycles", cycles);
    if (agrees)
        buffer_printf(finding,
                      "the object that misses the caches got %.0f%% of the latency, at %.0f cycles "
                      "a load",
                      100 * share, cycles);
    return agrees && require(share >= 0.6, finding, "; right would be over 60%%");
}
