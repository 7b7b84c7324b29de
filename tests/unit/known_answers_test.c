/* The self-test's verdicts, on made-up evidence from counters that are right and that lie. */
#include "base/clock.h"
#include "doctor/known_answers.h"
#include "recording/facts.h"
#include "unit.h"

#define EVIDENCE AUTO(evidence_free) struct evidence evidence

/* Expects agreement if `complaint` is NULL. */
static void assert_answer(known_answer *answer, const struct evidence *evidence,
                          const char *complaint) {
    AUTO(buffer_free) struct buffer finding = {0};
    bool agrees = answer(evidence, &finding);
    if (agrees != !complaint || (complaint && !strstr(buffer_string(&finding), complaint)))
        fail_msg("expected '%s', not %s: %s", complaint, agrees ? "agreement" : "this",
                 buffer_string(&finding));
}

static void add_samples(struct evidence *evidence, unsigned count, struct observed_sample sample) {
    evidence->events.items[sample.event].count += count * sample.weight;
    while (count--)
        vec_push(&evidence->samples, sample);
}

/* Adds an event with that many samples in each routine. */
static void add_event(struct evidence *evidence, const char *name, double weight,
                      const unsigned counts[ROUTINE_COUNT]) {
    vec_push(&evidence->events, (struct observed_event){.name = name, .flags = EVENT_NO_KERNEL});
    for (enum routine routine = 0; routine < ROUTINE_COUNT; routine++)
        add_samples(evidence, counts[routine],
                    (struct observed_sample){.event = (uint8_t)(evidence->events.len - 1),
                                             .weight = weight,
                                             .routine = routine,
                                             .has_right_caller = true});
}

#define COUNTS(...) ((const unsigned[ROUTINE_COUNT]){__VA_ARGS__})

static void cycles_must_split_as_the_time_did(void **state) {
    static const struct {
        unsigned counts[ROUTINE_COUNT];
        double period;
        const char *complaint;
    } cases[] = {
        {{500, 300, 200}, 3e6},
        {{470, 325, 195, [ROUTINE_ELSEWHERE] = 10}, 3e6},
        {{334, 333, 333}, 3e6, "came out as 33:33:33"},
        {{450, 270, 180, [ROUTINE_ELSEWHERE] = 100}, 3e6, "10% of the samples fell on code"},
        {{500, 300, 200}, 3e7, "30 GHz"},
        {{50, 30, 20}, 3e7, "worth only 100"},
        {{0}, 3e6, "stayed at zero"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        EVIDENCE = {.done.cpu_ns = {500 * MILLISECOND, 300 * MILLISECOND, 200 * MILLISECOND}};
        add_event(&evidence, "cycles", cases[i].period, cases[i].counts);
        assert_answer(answer_time_split, &evidence, cases[i].complaint);
        if (cases[i].complaint)
            continue;
        evidence.events.items->count *= 2;
        assert_answer(answer_time_split, &evidence, "50% of the count");
        evidence.events.items->count /= 2;
        for (size_t n = 0; n < 200; n++)
            evidence.samples.items[n].has_right_caller = false;
        assert_answer(answer_time_split, &evidence, "80% of the samples have the right caller");
        evidence.samples.items->weight = 1e9;
        assert_answer(answer_time_split, &evidence, "samples are worth only 16 ");
    }
}

static void misses_must_be_where_they_happen_and_as_many(void **state) {
    static const struct {
        unsigned guilty, innocent;
        double period;
        const char *complaint;
    } cases[] = {
        {495, 5, 1000},
        {250, 250, 2000, "got 50%"}, /* it counts branches or loads */
        {495, 5, 20, "0.01 for each"},
        {495, 5, 20000, "9.90 for each"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        unsigned guilty = cases[i].guilty, innocent = cases[i].innocent;
        EVIDENCE = {.done.steps = {[ROUTINE_COIN] = 1000000, [ROUTINE_FAR] = 1000000}};
        add_event(&evidence, "misses", cases[i].period,
                  COUNTS([ROUTINE_COIN] = guilty, [ROUTINE_STEADY] = innocent,
                         [ROUTINE_FAR] = guilty, [ROUTINE_NEAR] = innocent));
        assert_answer(answer_branch_misses, &evidence, cases[i].complaint);
        assert_answer(answer_cache_misses, &evidence, cases[i].complaint);
    }
}

static void the_back_end_must_have_the_loop_that_waits(void **state) {
    for (int lies = 0; lies < 2; lies++) {
        enum routine busy = lies ? ROUTINE_FAR : ROUTINE_FIRST;
        enum routine stalled = lies ? ROUTINE_FIRST : ROUTINE_FAR;
        static const struct {
            const char *name;
            unsigned busy, stalled;
        } events[] = {
            {"cycles", 500, 500},          {"instructions", 2500, 20},  {"zen4.retired", 2400, 20},
            {"zen4.dispatched", 2410, 21}, {"zen4.front-end", 500, 10}, {"zen4.back-end", 90, 2969},
        };
        EVIDENCE = {0};
        for (size_t i = 0; i < ARRAY_LEN(events); i++) {
            unsigned counts[ROUTINE_COUNT] = {0};
            counts[busy] = events[i].busy;
            counts[stalled] = events[i].stalled;
            add_event(&evidence, events[i].name, 1e6, counts);
        }
        assert_answer(answer_top_down, &evidence, lies ? "had 3% of a loop that waits" : NULL);
        assert_answer(answer_cycles_per_instruction, &evidence, lies ? "twice" : NULL);
    }
}

static void measured_accesses_must_be_those_of_the_loop(void **state) {
    static const struct {
        enum object far;
        enum memory_level level;
        uint32_t latency, near_latency;
        enum operation store;
        const char *complaint;
    } cases[] = {
        {OBJECT_FAR, LEVEL_RAM, 300, 5, OPERATION_STORE},
        {OBJECT_FAR, LEVEL_L3, 45, 0, OPERATION_STORE}, /* IBS, and a large cache */
        {OBJECT_ELSEWHERE, LEVEL_RAM, 300, 5, OPERATION_STORE, "wrong address"},
        {OBJECT_FAR, LEVEL_RAM, 300, 5, OPERATION_LOAD, "or direction"},
        {OBJECT_NEAR, LEVEL_RAM, 300, 5, OPERATION_STORE, "only 0 of 90"},
        {OBJECT_FAR, LEVEL_L1, 300, 5, OPERATION_STORE, "miss L1"},
        {OBJECT_FAR, LEVEL_RAM, 0, 0, OPERATION_STORE, "take 0 cycles"},
        {OBJECT_FAR, LEVEL_RAM, 300, 300, OPERATION_STORE, "50% of the latency"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        EVIDENCE = {0};
        add_event(&evidence, "ibs_op", 1, COUNTS([ROUTINE_MIXED] = 200));
        assert_answer(answer_measured_addresses, &evidence, "only 0 of 200 samples");
        const struct observed_sample accesses[] = {
            {.object = cases[i].far,
             .operation = OPERATION_LOAD,
             .level = cases[i].level,
             .latency = cases[i].latency},
            {.object = OBJECT_NEAR,
             .operation = OPERATION_LOAD,
             .level = LEVEL_L1,
             .latency = cases[i].near_latency},
            {.object = OBJECT_WRITTEN, .operation = cases[i].store},
        };
        for (size_t n = 0; n < ARRAY_LEN(accesses); n++) {
            struct observed_sample sample = accesses[n];
            sample.weight = 1;
            sample.routine = ROUTINE_MIXED;
            sample.has_address = true;
            add_samples(&evidence, 30, sample);
        }
        assert_answer(answer_measured_addresses, &evidence, cases[i].complaint);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cycles_must_split_as_the_time_did),
        cmocka_unit_test(misses_must_be_where_they_happen_and_as_many),
        cmocka_unit_test(the_back_end_must_have_the_loop_that_waits),
        cmocka_unit_test(measured_accesses_must_be_those_of_the_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
