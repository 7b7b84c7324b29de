#include "analysis/annotate/choice.h"

#include "base/file.h"
#include "base/text.h"
#include "profile/functions.h"
#include "symbols/names/bare_name.h"

#include <inttypes.h>
#include <strings.h>

/* From worst to best. */
enum fit {
    FIT_NONE,
    FIT_ANY_CASE, /* as Fortran has it */
    FIT_LAST_PARTS,
    FIT_BARE,
    FIT_FULL,
    FIT_QUALIFIED,
};

/* Whether `wanted` is the end of `name`, from just after a scope. */
static bool is_last_parts(const char *name, const char *wanted) {
    size_t length = strlen(name), tail = strlen(wanted);
    return tail < length && text_ends_with(name, wanted) && strchr(":./ ", name[length - tail - 1]);
}

static const char *last_part(const char *bare) {
    const char *last = bare + strlen(bare);
    while (last > bare && !strchr(":.", last[-1]))
        last--;
    return last;
}

static enum fit fit_of(const char *name, const char *wanted) {
    if (strcmp(name, wanted) == 0)
        return FIT_FULL;
    AUTO_FREE char *bare = bare_name(name);
    if (strcmp(bare, wanted) == 0)
        return FIT_BARE;
    AUTO_FREE char *before_parameters = string_copy_n(name, strcspn(name, "("));
    if (is_last_parts(bare, wanted) || is_last_parts(name, wanted) ||
        is_last_parts(before_parameters, wanted) || strcmp(before_parameters, wanted) == 0)
        return FIT_LAST_PARTS;
    return strcasecmp(last_part(bare), wanted) == 0 ? FIT_ANY_CASE : FIT_NONE;
}

static enum fit best_fit(const struct profile *profile, const struct profile_function *function,
                         const char *wanted) {
    if (function->name != function->plain_name &&
        strcmp(profile_string(profile, function->name), wanted) == 0)
        return FIT_QUALIFIED;
    enum fit best = fit_of(profile_string(profile, function->plain_name), wanted);
    for (const char *rest = profile_string(profile, function->other_names); *rest;) {
        AUTO_FREE char *other = other_names_next(&rest);
        enum fit fit = fit_of(other, wanted);
        best = fit > best ? fit : best;
    }
    return best;
}

static bool is_in(const struct profile *profile, const struct profile_function *function,
                  const char *where) {
    const char *file = profile_string(profile, function->file ? function->file : function->unit);
    AUTO_FREE char *at_line = string_format("%s:%" PRIu32, file, function->line);
    return strcmp(where, profile_string(profile, function->module_name)) == 0 ||
           strcmp(where, file) == 0 || is_last_parts(file, where) || strcmp(where, at_line) == 0 ||
           is_last_parts(at_line, where);
}

static int largest_total_first(const void *a, const void *b) {
    const struct flat_row *left = a, *right = b;
    int order = COMPARE(right->total.weight, left->total.weight);
    return order ? order : COMPARE(left->key, right->key);
}

static flat_vec best_fitting(const struct profile *profile, const flat_vec *rows,
                             const char *wanted, const char *where) {
    flat_vec found = {0};
    enum fit best = FIT_ANY_CASE;
    vec_for_each (row, rows) {
        const struct profile_function *function = &profile->functions.items[row->key];
        enum fit fit = best_fit(profile, function, wanted);
        if (fit < best || (where && !is_in(profile, function, where)))
            continue;
        if (fit > best)
            found.len = 0;
        best = fit;
        vec_push(&found, *row);
    }
    vec_sort(&found, largest_total_first);
    return found;
}

flat_vec functions_named(const struct profile *profile, const flat_vec *rows, const char *wanted) {
    flat_vec found = best_fitting(profile, rows, wanted, NULL);
    const char *at = strrchr(wanted, '@');
    if (found.len || !at)
        return found;
    AUTO_FREE char *name = string_copy_n(wanted, (size_t)(at - wanted));
    return best_fitting(profile, rows, name, at + 1);
}

flat_vec functions_like(const struct profile *profile, const flat_vec *rows, const char *wanted,
                        size_t most) {
    flat_vec found = {0};
    AUTO_FREE char *asked = string_copy_n(wanted, strcspn(wanted, "@("));
    size_t length = strlen(asked);
    unsigned slips = length < 3 ? 0 : length < 6 ? 1 : 2;
    vec_for_each (row, rows) {
        if (found.len == most || !length)
            break;
        AUTO_FREE char *bare =
            bare_name(profile_string(profile, profile->functions.items[row->key].plain_name));
        if (strcasestr(bare, asked) || text_distance(bare, asked) <= slips ||
            text_distance(last_part(bare), asked) <= slips)
            vec_push(&found, *row);
    }
    return found;
}
