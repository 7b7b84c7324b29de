#include "events/ratios.h"

#include <math.h>

static const struct ratio_kind kinds[] = {
    {"cycles_per_instruction", "CPI", "cycles per instruction", "cycles", "instructions"},
    {"branch_miss_ratio", "Branch miss", "of branches missed", "branch-misses", "branches", true},
    {"cache_miss_ratio", "Cache miss", "of cache references missed", "cache-misses",
     "cache-references", true},
    {"l1d_miss_ratio", "L1d miss", "of level 1 data loads missed", "L1-dcache-load-misses",
     "L1-dcache-loads", true},
    {"l1i_miss_ratio", "L1i miss", "of level 1 code loads missed", "L1-icache-load-misses",
     "L1-icache-loads", true},
    {"llc_miss_ratio", "LLC miss", "of last-level loads missed", "LLC-load-misses", "LLC-loads",
     true},
    {"dtlb_miss_ratio", "dTLB miss", "of data translations missed", "dTLB-load-misses",
     "dTLB-loads", true},
    {"front_end_stall_ratio", "Front stall", "of cycles stalled in the front end",
     "stalled-cycles-frontend", "cycles", true},
    {"back_end_stall_ratio", "Back stall", "of cycles stalled in the back end",
     "stalled-cycles-backend", "cycles", true},
};

/* The generic event in EVENT, EVENT:u, EVENT/period=9/ or UNIT/EVENT/. */
struct identity_of_event {
    bool is_generic;
    struct event_code code;
    size_t unit_length;
};

static struct identity_of_event identify(const char *name) {
    struct identity_of_event identity = {0};
    AUTO_FREE char *head = string_copy_n(name, strcspn(name, ":/"));
    identity.is_generic = generic_event_find(head, &identity.code);
    const char *rest = name + strlen(head);
    if (identity.is_generic || *rest != '/')
        return identity;
    AUTO_FREE char *inner = string_copy_n(rest + 1, strcspn(rest + 1, "/"));
    identity.is_generic = generic_event_find(inner, &identity.code);
    identity.unit_length = strlen(head);
    return identity;
}

static bool is_event(const struct measure *measure, const char *generic) {
    struct identity_of_event a = identify(measure->name), b = identify(generic);
    return a.is_generic && a.code.type == b.code.type && a.code.config == b.code.config;
}

static bool cover_the_same(const struct measure *a, const struct measure *b) {
    size_t length = identify(a->name).unit_length;
    return !((a->flags ^ b->flags) & (EVENT_NO_KERNEL | EVENT_NO_USER | EVENT_SOME_CORES)) &&
           length == identify(b->name).unit_length && strncmp(a->name, b->name, length) == 0;
}

static bool find_pair(const measure_vec *measures, struct ratio *ratio) {
    const struct measure *all = measures->items;
    for (size_t above = 0; above < measures->len; above++) {
        if (!is_event(&all[above], ratio->kind->numerator))
            continue;
        for (size_t below = 0; below < measures->len; below++) {
            *ratio = (struct ratio){ratio->kind, above, below};
            if (is_event(&all[below], ratio->kind->denominator) &&
                cover_the_same(&all[above], &all[below]))
                return true;
        }
    }
    return false;
}

ratio_vec ratios_find(const measure_vec *measures) {
    ratio_vec ratios = {0};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        struct ratio ratio = {&kinds[i]};
        if (find_pair(measures, &ratio))
            vec_push(&ratios, ratio);
    }
    return ratios;
}

double ratio_value(const struct ratio *ratio, const measure_vec *measures) {
    double below = measures->items[ratio->denominator].value;
    return below > 0 ? measures->items[ratio->numerator].value / below : (double)NAN;
}

double ratio_error(const struct ratio *ratio, const measure_vec *measures) {
    const struct measure *above = &measures->items[ratio->numerator];
    const struct measure *below = &measures->items[ratio->denominator];
    double value = ratio_value(ratio, measures);
    return sqrt(above->variance + value * value * below->variance) / below->value;
}
