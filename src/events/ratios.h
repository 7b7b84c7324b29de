/* The ratios that pairs of events give: cycles per instruction, and miss ratios. */
#pragma once

#include "events/topdown.h"

struct ratio_kind {
    const char *key;     /* for programs */
    const char *heading; /* of a column */
    const char *phrase;  /* what follows the number in a sentence */
    const char *numerator, *denominator;
    bool is_share; /* a fraction of 1, which people read as a percentage */
};

struct ratio {
    const struct ratio_kind *kind;
    size_t numerator, denominator; /* among the measures */
};

typedef VEC(struct ratio) ratio_vec;

/* Pairs only events of the same unit that cover the same modes; at most one pair of each kind. */
ratio_vec ratios_find(const measure_vec *measures);
/* NAN unless both are known and the denominator is positive. */
double ratio_value(const struct ratio *ratio, const measure_vec *measures);
/* Its standard error. */
double ratio_error(const struct ratio *ratio, const measure_vec *measures);
