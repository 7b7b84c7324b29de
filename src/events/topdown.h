/* Level 1 of the top-down method: what became of the slots in which a core can start an operation.
 *
 * Only general-purpose events are used. Intel's topdown-* metrics cannot be sampled, and reading
 * them beside a sample needs a group, which threads can inherit only from Linux 6.12. */
#pragma once

#include "events/names.h"

enum slot_fate {
    SLOT_RETIRING,
    SLOT_BAD_SPECULATION,
    SLOT_FRONT_END,
    SLOT_BACK_END,
    SLOT_OTHER_THREAD, /* AMD only; Intel divides the slots between a core's threads beforehand */
    SLOT_FATE_COUNT,
};

struct slot_fate_info {
    const char *key, *title, *meaning;
};

extern const struct slot_fate_info slot_fates[SLOT_FATE_COUNT];

struct processor {
    char vendor[16]; /* as CPUID has it; "" except on x86 */
    unsigned family, model;
    bool has_smt; /* switched on */
};

struct processor processor_here(void);

/* Appends cycles, instructions, and the top-down events if the processor is known to have them;
 * otherwise, as optional events, those for the miss ratios. */
ERROR_RESULT struct error *topdown_plan(const struct event_catalog *catalog,
                                        const struct processor *processor,
                                        planned_event_vec *events);

/* How often an event occurred, with the variance of that estimate; NAN if it is not known. */
struct measure {
    const char *name;
    uint64_t flags; /* as in struct event_info */
    double value, variance;
};

typedef VEC(struct measure) measure_vec;

struct topdown_model;

/* The one whose events these are, or NULL. */
const struct topdown_model *topdown_model_of(const measure_vec *measures);
const char *topdown_model_title(const struct topdown_model *model);
/* Whether the event is only there for the model's formulas. */
bool topdown_model_owns(const struct topdown_model *model, const char *event);

/* Fractions of the slots, and their standard errors. NAN where there is none. */
struct topdown {
    double shares[SLOT_FATE_COUNT], errors[SLOT_FATE_COUNT];
};

/* `part` is a function or the like, or the same as `whole`; both have the same events. */
struct topdown topdown_of(const struct topdown_model *model, const measure_vec *part,
                          const measure_vec *whole);
