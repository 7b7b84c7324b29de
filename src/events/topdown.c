#include "events/topdown.h"

#include "base/file.h"

#include <math.h>

/* The first over the second is the part of the time in which the core's other thread rested. */
#define TOPDOWN_ALONE "skylake.one-thread-active"
#define TOPDOWN_REFERENCE "skylake.reference-cycles"

#define INTEL "GenuineIntel"
#define AMD "AuthenticAMD"

const struct slot_fate_info slot_fates[SLOT_FATE_COUNT] = {
    {"retiring", "Retiring",
     "useful work; to go faster, do less of it, or more at once with vector instructions"},
    {"bad_speculation", "Bad speculation",
     "work that was thrown away, mostly after wrongly predicted branches"},
    {"front_end", "Front end",
     "the core waited for instructions, as it does when the hot code is large or scattered"},
    {"back_end", "Back end",
     "the core waited for data from memory, or for a slow chain of operations"},
    {"other_thread", "Other thread", "the slot went to the other thread of the same core"},
};

/* Each formula is a sum of counts. An event says how often its count goes into each sum. */
struct ingredient {
    const char *name;  /* NULL ends a list */
    const char *terms; /* NULL for cycles, which are always there */
    double slots, fates[SLOT_FATE_COUNT];
    bool only_with_smt;
};

struct model_range {
    unsigned family, first, last;
};

struct topdown_model {
    const char *title, *vendor;
    const struct model_range *processors; /* ends with family 0 */
    const struct ingredient *ingredients;
    enum slot_fate remainder; /* gets the slots that the others leave; SLOT_FATE_COUNT for none */
};

#define PROCESSORS(...) ((const struct model_range[]){__VA_ARGS__, {0}})
#define INGREDIENTS(...) ((const struct ingredient[]){__VA_ARGS__, {0}})
#define CORE(model)                                                                                \
    { 6, model, model }

/* clang-format off */
#define INTEL_SLOTS(core)                                                                          \
    {core ".slots", "event=0xa4,umask=0x01", .slots = 1},                                          \
    {core ".retired", "event=0xc2,umask=0x02", .fates[SLOT_RETIRING] = 1},                         \
    {core ".front-end", "event=0x9c,umask=0x01", .fates[SLOT_FRONT_END] = 1},                      \
    {core ".back-end", "event=0xa4,umask=0x02", .fates[SLOT_BACK_END] = 1}

#define ZEN(core, width)                                                                           \
    {"cycles", NULL, .slots = (width)},                                                            \
    {core ".retired", "event=0xc1", .fates = {[SLOT_RETIRING] = 1, [SLOT_BAD_SPECULATION] = -1}},  \
    {core ".dispatched", "event=0xaa,umask=0x07", .fates[SLOT_BAD_SPECULATION] = 1},               \
    {core ".front-end", "event=0x1a0,umask=0x01", .fates[SLOT_FRONT_END] = 1},                     \
    {core ".back-end", "event=0x1a0,umask=0x1e", .fates[SLOT_BACK_END] = 1},                       \
    {core ".other-thread", "event=0x1a0,umask=0x60", .fates[SLOT_OTHER_THREAD] = 1,                \
     .only_with_smt = true}

static const struct topdown_model models[] = {
    {"Intel Skylake", INTEL,
     PROCESSORS(CORE(0x4e), CORE(0x55), CORE(0x5e), CORE(0x8e), CORE(0x9e), {6, 0xa5, 0xa6}),
     INGREDIENTS(
         {"cycles", NULL, .slots = 4},
         {"skylake.retired", "event=0xc2,umask=0x02",
          .fates = {[SLOT_RETIRING] = 1, [SLOT_BAD_SPECULATION] = -1}},
         {"skylake.issued", "event=0x0e,umask=0x01", .fates[SLOT_BAD_SPECULATION] = 1},
         {"skylake.recovery", "event=0x0d,umask=0x01", .fates[SLOT_BAD_SPECULATION] = 4},
         {"skylake.front-end", "event=0x9c,umask=0x01", .fates[SLOT_FRONT_END] = 1},
         {TOPDOWN_ALONE, "event=0x3c,umask=0x02", .only_with_smt = true},
         {TOPDOWN_REFERENCE, "event=0x3c,umask=0x01", .only_with_smt = true}),
     SLOT_BACK_END},
    {"Intel Ice Lake", INTEL,
     PROCESSORS(CORE(0x6a), CORE(0x6c), {6, 0x7d, 0x7e}, {6, 0x8c, 0x8d}, CORE(0xa7)),
     INGREDIENTS(
         INTEL_SLOTS("icelake"),
         {"icelake.dropped", "event=0x0d,umask=0x10", .fates[SLOT_FRONT_END] = -1},
         {"icelake.clears", "event=0x0d,umask=0x01,cmask=1,edge", .fates[SLOT_BACK_END] = 5}),
     SLOT_BAD_SPECULATION},
    {"Intel Golden Cove", INTEL,
     PROCESSORS(CORE(0x8f), CORE(0x97), CORE(0x9a), CORE(0xaa), {6, 0xac, 0xae}, CORE(0xb5),
                CORE(0xb7), CORE(0xba), CORE(0xbf), CORE(0xcf)),
     INGREDIENTS(
         INTEL_SLOTS("goldencove"),
         {"goldencove.dropped", "event=0xad,umask=0x10", .fates[SLOT_FRONT_END] = -1}),
     SLOT_BAD_SPECULATION},
    {"Intel Lion Cove", INTEL,
     PROCESSORS(CORE(0xbd), {6, 0xc5, 0xc6}, CORE(0xcc), CORE(0xd5), CORE(0xe5),
                {18, 1, 1}, {18, 3, 3}),
     INGREDIENTS(INTEL_SLOTS("lioncove")), SLOT_BAD_SPECULATION},
    {"AMD Zen 4", AMD, PROCESSORS({0x19, 0x10, 0x1f}, {0x19, 0x60, 0xaf}),
     INGREDIENTS(ZEN("zen4", 6)), SLOT_FATE_COUNT},
    {"AMD Zen 5", AMD, PROCESSORS({0x1a, 0x00, 0x2f}, {0x1a, 0x40, 0x4f}, {0x1a, 0x60, 0x7f}),
     INGREDIENTS(ZEN("zen5", 8)), SLOT_FATE_COUNT},
};
/* clang-format on */

struct processor processor_here(void) {
    struct processor processor = {
        .has_smt = file_read_number(SYSFS "/devices/system/cpu/smt/active", 0) == 1};
#ifdef __x86_64__
    unsigned signature, vendor[3], unused[3];
    __asm__("cpuid" : "=a"(unused[0]), "=b"(vendor[0]), "=d"(vendor[1]), "=c"(vendor[2]) : "a"(0));
    __asm__("cpuid" : "=a"(signature), "=b"(unused[0]), "=d"(unused[1]), "=c"(unused[2]) : "a"(1));
    memcpy(processor.vendor, vendor, sizeof vendor);
    processor.family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
    processor.model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
#endif
    return processor;
}

static const struct topdown_model *model_for(const struct processor *processor) {
    for (const struct topdown_model *model = models; model < models + ARRAY_LEN(models); model++)
        for (const struct model_range *range = model->processors; range->family; range++)
            if (strcmp(model->vendor, processor->vendor) == 0 &&
                range->family == processor->family && range->first <= processor->model &&
                processor->model <= range->last)
                return model;
    return NULL;
}

/* The formulas are those of a hybrid processor's performance cores. */
static const char *unit_for_topdown(const struct pmus *pmus) {
    vec_for_each (pmu, pmus)
        if (strcmp(pmu->name, "cpu") == 0 || strcmp(pmu->name, "cpu_core") == 0)
            return pmu->name;
    return NULL;
}

/* It ticks at 25 to 100 MHz. The other events are a part of each cycle's 4 to 8 slots. */
static bool is_of_reference_clock(const struct ingredient *event) {
    return strcmp(event->name, TOPDOWN_ALONE) == 0 || strcmp(event->name, TOPDOWN_REFERENCE) == 0;
}

struct error *topdown_plan(const struct event_catalog *catalog, const struct processor *processor,
                           planned_event_vec *events) {
    const struct topdown_model *model = model_for(processor);
    const char *unit = unit_for_topdown(&catalog->pmus);
    struct error *err = events_parse(catalog, "cycles,instructions", events);
    if (err)
        return err;
    size_t first = events->len;
    if (!model || !unit) {
        err = events_parse(catalog, "branches,branch-misses,cache-references,cache-misses", events);
        for (size_t i = first; i < events->len; i++)
            events->items[i].is_optional = true;
        return err;
    }
    for (const struct ingredient *each = model->ingredients; !err && each->name; each++) {
        if (!each->terms || (each->only_with_smt && !processor->has_smt))
            continue;
        AUTO_FREE char *name = string_format("%s/%s,name=%s/", unit, each->terms, each->name);
        err = events_parse(catalog, name, events);
        if (!err)
            vec_last(events)->per_cycle = is_of_reference_clock(each) ? 0.01 : 2;
    }
    return err;
}

static const struct measure *find_measure(const measure_vec *measures, const char *name) {
    vec_for_each (measure, measures)
        if (strcmp(measure->name, name) == 0)
            return measure;
    return NULL;
}

const struct topdown_model *topdown_model_of(const measure_vec *measures) {
    for (const struct topdown_model *model = models; model < models + ARRAY_LEN(models); model++) {
        const struct ingredient *each = model->ingredients;
        while (each->name && (each->only_with_smt || find_measure(measures, each->name)))
            each++;
        if (!each->name)
            return model;
    }
    return NULL;
}

const char *topdown_model_title(const struct topdown_model *model) {
    return model->title;
}

bool topdown_model_owns(const struct topdown_model *model, const char *event) {
    for (const struct ingredient *each = model->ingredients; each->name; each++)
        if (each->terms && strcmp(each->name, event) == 0)
            return true;
    return false;
}

static double time_alone_of(const measure_vec *whole) {
    const struct measure *alone = find_measure(whole, TOPDOWN_ALONE);
    const struct measure *reference = find_measure(whole, TOPDOWN_REFERENCE);
    double part = alone && reference ? alone->value / reference->value : 1;
    return part > 1 ? 1 : part;
}

/* A fate's share is one weighted sum of the events over another: these are an event's weights. */
struct topdown_factors {
    double fate, slots;
};

/* A Skylake thread has half of its core's slots while the other thread runs, and else all. */
static struct topdown_factors factors_of(const struct topdown_model *model,
                                         const struct ingredient *ingredient, enum slot_fate fate,
                                         double time_alone) {
    double slots = (1 + time_alone) / 2 * ingredient->slots, rest = slots;
    for (unsigned other = 0; other < SLOT_FATE_COUNT; other++)
        rest -= ingredient->fates[other];
    return (struct topdown_factors){fate == model->remainder ? rest : ingredient->fates[fate],
                                    slots};
}

static void work_out(const struct topdown_model *model, const measure_vec *part, double time_alone,
                     enum slot_fate fate, struct topdown *result) {
    double slots = 0, sum = 0, variance = 0;
    bool is_measured = false;
    for (const struct ingredient *each = model->ingredients; each->name; each++) {
        const struct measure *measure = find_measure(part, each->name);
        if (!measure)
            continue;
        struct topdown_factors factors = factors_of(model, each, fate, time_alone);
        slots += factors.slots * measure->value;
        sum += factors.fate * measure->value;
        is_measured |= factors.fate != 0;
    }
    double share = is_measured && slots > 0 ? sum / slots : (double)NAN;
    for (const struct ingredient *each = model->ingredients; each->name; each++) {
        const struct measure *measure = find_measure(part, each->name);
        struct topdown_factors factors = factors_of(model, each, fate, time_alone);
        double slope = (factors.fate - share * factors.slots) / slots;
        variance += measure ? slope * slope * measure->variance : 0;
    }
    result->shares[fate] = share < 0 ? 0 : share > 1 ? 1 : share;
    result->errors[fate] = sqrt(variance);
}

struct topdown topdown_of(const struct topdown_model *model, const measure_vec *part,
                          const measure_vec *whole) {
    struct topdown result;
    for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++)
        work_out(model, part, time_alone_of(whole), fate, &result);
    return result;
}
