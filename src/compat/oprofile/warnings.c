#include "compat/oprofile/warnings.h"

#define LARGER_COUNT "a larger count in the event, as in -e NAME:2000000"
#define MORE_SAMPLES "a longer run, or several runs with operf --append"

static const struct {
    const char *code, *hint;
} hints[] = {
    {"lost-samples", LARGER_COUNT},
    {"lost-records", LARGER_COUNT},
    {"throttled", LARGER_COUNT},
    {"few-samples", MORE_SAMPLES},
    {CAVEAT_NO_SAMPLES, MORE_SAMPLES},
    {"short-tasks", "operf --system-wide"},
    {"left-running", "attach to a daemon with operf --pid"},
};

/* Each event and rate has a column of its own here. */
static bool applies(const struct caveat *caveat, bool with_stacks) {
    return strcmp(caveat->code, "different-events") != 0 &&
           strcmp(caveat->code, "different-rates") != 0 &&
           (with_stacks || strcmp(caveat->code, "truncated-stacks") != 0);
}

static bool is_told(const caveat_vec *warnings, const char *text) {
    vec_for_each (warning, warnings)
        if (strcmp(warning->text, text) == 0)
            return true;
    return false;
}

static void narrow(struct selection *selection, const stack_amount_vec *chosen) {
    selection->total = (struct amount){0};
    selection->stacks.len = 0;
    vec_for_each (entry, chosen) {
        vec_push(&selection->stacks, *entry);
        amount_add(&selection->total, entry->amount);
    }
}

void warnings_find(const struct profile *profile, uint8_t event, const stack_amount_vec *chosen,
                   bool with_stacks, caveat_vec *warnings) {
    AUTO(selection_free) struct selection selection = {0};
    selection_of_numbers(profile, &(struct filter){0}, event, &selection);
    if (chosen)
        narrow(&selection, chosen);
    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(&selection, &caveats);
    vec_for_each (caveat, &caveats) {
        const char *hint = caveat->hint;
        for (size_t i = 0; i < ARRAY_LEN(hints); i++)
            hint = strcmp(caveat->code, hints[i].code) == 0 ? hints[i].hint : hint;
        if (applies(caveat, with_stacks) && !is_told(warnings, caveat->text))
            caveats_add(warnings, caveat->code, hint, "%s", caveat->text);
    }
}
