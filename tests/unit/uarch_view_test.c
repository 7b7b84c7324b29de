#include "sketch.h"

#include "output/stream.h"
#include "output/views/sections.h"

#define COUNTER(name, period) ((struct event_info){name, UNIT_EVENTS, 0, 0, period})

/* An event's samples in the functions `stream`, `chase` and `rare`. */
struct counted {
    const char *name;
    uint64_t period;
    unsigned samples[3];
    uint64_t running_percent; /* 0 for all of the time */
};

static struct profile *profile_of(const struct counted *events, size_t count) {
    static const char *const stacks[] = {"main;stream", "main;chase", "main;rare"};
    struct sketch sketch = sketch_new(COUNTER(events->name, events->period));
    for (size_t i = 0; i < count; i++) {
        if (i)
            sketch.next.event =
                writer_event(sketch.writer, &COUNTER(events[i].name, events[i].period));
        sketch.next.weight = events[i].period;
        for (size_t place = 0; place < ARRAY_LEN(stacks); place++)
            sketch_samples(&sketch, events[i].samples[place], stacks[place]);
    }
    struct recording *recording = sketch_finish(&sketch);
    for (size_t i = 0; i < count; i++)
        recording->usage.events.items[i] = (struct event_usage){
            1, 100, events[i].running_percent ? events[i].running_percent : 100};
    struct profile *profile = profile_new();
    assert_ok(profile_add(profile, recording, "a.scorch"));
    return profile;
}

#define PROFILE(...)                                                                               \
    const struct counted counted[] = {__VA_ARGS__};                                                \
    AUTO_PROFILE struct profile *profile = profile_of(counted, ARRAY_LEN(counted))

static void assert_shows(const struct profile *profile, const char *view_name, enum format format,
                         const char *const *pieces) {
    SELECT(selection, profile, 0);
    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(&selection, &caveats);
    struct report report = {&selection, &caveats, &groupings[BY_FUNCTION], TOP_DEFAULT,
                            .default_path = ""};
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    struct output_stream whole;
    report.out = *output_begin(&whole, stream, format);
    assert_ok(report_show(view_name, &report));
    output_end(&whole);
    fclose(stream);
    for (; *pieces; pieces++)
        if (!strstr(text, *pieces))
            fail_msg("no '%s' in\n%s", *pieces, text);
}

#define SHOWS(view, format, ...)                                                                   \
    assert_shows(profile, view, format, (const char *const[]){__VA_ARGS__, NULL})

static void ratios_are_given_where_the_samples_suffice(void **state) {
    PROFILE({"cycles", 1000, {200, 790, 10}}, {"instructions", 1000, {800, 158, 2}},
            {"branches", 1000, {500, 500, 0}}, {"branch-misses", 10, {0, 5000, 9}});
    SHOWS("uarch", FORMAT_TEXT, "79.0%  5.00        10.0%  chase",
          "20.0%  0.25         0.0%  stream", " 1.0%     -            -  rare",
          "1.04 cycles per instruction; 5.0% of branches missed");
    SHOWS("flat", FORMAT_TEXT,
          "instructions  branches  branch-misses   CPI  Branch miss  Function");
    SHOWS("flat", FORMAT_JSON, "\"instructions.self_samples\": 158",
          "\"cycles_per_instruction\": 0.25", "\"cycles_per_instruction\": null");
    SHOWS("flat", FORMAT_CSV, "total_weight,instructions.self_samples,", ",5,0.1,false\n",
          ",,,false\n");
}

/* As when a thread starts in frequency mode: the many samples of period 1 tell nothing. */
static void light_samples_do_not_make_a_ratio_precise(void **state) {
    struct sketch sketch = sketch_new(COUNTER("cycles", 0));
    for (int event = 0; event < 2; event++) {
        if (event)
            sketch.next.event = writer_event(sketch.writer, &COUNTER("instructions", 0));
        sketch.next.weight = 1;
        sketch_samples(&sketch, 200, "main;start");
        sketch.next.weight = event ? 500000 : 1000000;
        sketch_samples(&sketch, 1, "main;start");
        sketch_samples(&sketch, 200, "main;work");
    }
    AUTO_PROFILE struct profile *profile = sketch_profile(&sketch);
    SHOWS("uarch", FORMAT_TEXT, "2.00  work", "   -  start");
}

static void a_row_that_only_another_event_has_is_kept(void **state) {
    PROFILE({"cycles", 1000, {200, 0, 0}}, {"=faults,x", 1, {0, 0, 7}});
    SHOWS("flat", FORMAT_CSV, "\nrare,app,,0,false,0,0,0,0,0,0,7,1,7,false\n",
          ",\"'=faults,x.self_samples\",");
}

static void a_shared_counter_is_scaled_and_labelled(void **state) {
    PROFILE({"cycles", 1000, {400, 0, 0}, 50}, {"instructions", 1000, {400, 0, 0}, 25});
    SHOWS("flat", FORMAT_TEXT, "(800,000 events), scaled up for a shared counter", "~instructions");
    SHOWS("summary", FORMAT_TEXT, "0.50 cycles per instruction (from scaled counts)",
          "cycles (50%), instructions (25%)");
    SHOWS("tree", FORMAT_JSON, "\"weights_scaled\": true", "\"total_weight\": 800000",
          "counter-shared");
    SHOWS("flat", FORMAT_CSV, ",400,1,1600000,0.5,true\n");
}

static void slots_are_divided_overall_and_by_function(void **state) {
    PROFILE({"cycles", 1000, {1000, 1000, 10}}, {"instructions", 1000, {3000, 300, 10}},
            {"zen4.retired", 1000, {3600, 300, 20}}, {"zen4.dispatched", 1000, {3900, 360, 20}},
            {"zen4.front-end", 1000, {600, 240, 20}}, {"zen4.back-end", 1000, {1500, 5400, 20}});
    SHOWS("uarch", FORMAT_TEXT, "AMD Zen 4", "57.4%  Back end         the core waited for data",
          "0.33   60.0%      5.0%  10.0%  25.0%  stream",
          "3.33    5.0%      1.0%   4.0%  90.0%  chase", "-       -         -      -      -  rare");
    SHOWS("uarch", FORMAT_JSON, "\"processor\": \"AMD Zen 4\"",
          "\"back_end\": 0.9, \"other_thread\": null");
    SHOWS("summary", FORMAT_TEXT, "Total  instructions   CPI  Function", "57.4%  Back end",
          "--view uarch");
}

static void events_of_different_runs_give_no_ratio(void **state) {
    struct sketch cycles = sketch_new(COUNTER("cycles", 1000));
    struct sketch instructions = sketch_new(COUNTER("instructions", 1000));
    sketch_samples(&cycles, 500, "main");
    sketch_samples(&instructions, 500, "main");
    AUTO_PROFILE struct profile *profile = sketch_profile(&cycles);
    sketch_add(profile, &instructions, "b.scorch");
    assert_false(uarch_applies(profile));
    SHOWS("flat", FORMAT_CSV, "total_weight\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ratios_are_given_where_the_samples_suffice),
        cmocka_unit_test(light_samples_do_not_make_a_ratio_precise),
        cmocka_unit_test(a_row_that_only_another_event_has_is_kept),
        cmocka_unit_test(a_shared_counter_is_scaled_and_labelled),
        cmocka_unit_test(slots_are_divided_overall_and_by_function),
        cmocka_unit_test(events_of_different_runs_give_no_ratio),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
