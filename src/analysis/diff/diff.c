#include "analysis/diff/cause.h"
#include "analysis/diff/conditions.h"
#include "analysis/diff/verdicts.h"

#include <math.h>

static const struct event_info *event_of(const struct selection *selection) {
    return &selection->profile->events.items[selection->event].info;
}

static bool events_compare(const struct event_info *old, const struct event_info *new) {
    return old->unit == new->unit &&
           (strcmp(old->name, new->name) == 0 ||
            (old->unit == UNIT_NANOSECONDS && old->flags & new->flags &EVENT_CPU_TIME));
}

static const char *name_of_role(const struct profile *profile, enum event_role role) {
    size_t event = profile_event_with(profile, role);
    return event < profile->events.len ? profile->events.items[event].info.name : NULL;
}

/* -A memory follows the heap too, but is about the samples of its accesses. */
static bool has_sampled_accesses(const struct profile *profile) {
    vec_for_each (event, &profile->events)
        if (event->info.flags & EVENT_ANY_ADDRESSES && event->samples)
            return true;
    return false;
}

const char *diff_usual_event(const struct profile *old, const struct profile *new) {
    if (name_of_role(old, ROLE_WALL) && name_of_role(new, ROLE_WALL))
        return name_of_role(new, ROLE_WALL);
    if (name_of_role(old, ROLE_HEAP_BYTES) &&
        !(has_sampled_accesses(old) && has_sampled_accesses(new)))
        return name_of_role(new, ROLE_HEAP_BYTES);
    return NULL;
}

struct error *diff_check(const struct selection *old, const struct selection *new) {
    if (!old->profile->events.len || !new->profile->events.len)
        return error_hint(error_new("the %s recording has no events to compare",
                                    old->profile->events.len ? "new" : "old"),
                          "record it again");
    if (events_compare(event_of(old), event_of(new)))
        return NULL;
    return error_hint(error_new("the old run sampled %s and the new one %s, which do not compare",
                                event_of(old)->name, event_of(new)->name),
                      "choose an event of both with --event, or record both with the same -e");
}

struct ranked_row {
    uint32_t was;
    uint8_t tier;
    double size;
};

static int most_changed_first(const void *a, const void *b) {
    const struct ranked_row *left = a, *right = b;
    return COMPARE(right->tier, left->tier)
               ?: COMPARE(right->size, left->size) ?: COMPARE(left->was, right->was);
}

static void sort_rows(struct diff *diff) {
    size_t count = diff->rows.len;
    AUTO_VEC VEC(struct ranked_row) ranked = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct compared *self = &diff->rows.items[i].by[ROW_SELF];
        vec_push(&ranked,
                 (struct ranked_row){.was = i,
                                     .tier = (uint8_t)(2 * self->significant + (i == diff->cause)),
                                     .size = fabs(diff_rise(diff, self->amounts))});
    }
    vec_sort(&ranked, most_changed_first);
    AUTO_FREE uint32_t *moved_to = memory_new(count, sizeof *moved_to);
    struct diff_row *sorted = memory_new(count, sizeof *sorted);
    for (uint32_t i = 0; i < count; i++) {
        sorted[i] = diff->rows.items[ranked.items[i].was];
        moved_to[ranked.items[i].was] = i;
    }
    free(diff->rows.items);
    diff->rows.items = sorted;
    diff->rows.cap = count;
    diff->cause = diff->cause == NO_ROW ? NO_ROW : moved_to[diff->cause];
    for (enum diff_side side = OLD; side <= NEW; side++)
        for (size_t i = 0; i < diff->selections[side]->profile->functions.len; i++)
            if (diff->row_of[side][i] != NO_ROW)
                diff->row_of[side][i] = moved_to[diff->row_of[side][i]];
}

struct error *diff_make(const struct selection *old, const struct selection *new,
                        struct diff_options options, struct diff *diff) {
    *diff = (struct diff){.selections = {old, new}, .options = options, .cause = NO_ROW};
    struct error *err = diff_check(old, new);
    if (err)
        return err;
    diff->event = event_of(new);
    diff->options.by_share |= diff_has_unequal_parts(diff);
    diff->repeats = repeats_of(old->profile, new->profile);
    AUTO(diff_evidence_free) struct diff_evidence evidence = {0};
    if ((err = diff_add_amounts(diff, &evidence)))
        return err;
    diff_judge(diff, &evidence);
    /* Programs that only wait have no samples, and still take a time. */
    const struct amount *all = diff_all(diff);
    if ((!all[OLD].weight || !all[NEW].weight) && !diff->wholes[WHOLE_ELAPSED].is_judged)
        return error_hint(
            error_new("the %s run has no samples to compare", all[OLD].weight ? "new" : "old"),
            "record both runs in the same way, as the same user");
    diff_find_moves(diff, &evidence);
    diff_find_cause(diff);
    sort_rows(diff);
    diff_add_caveats(diff);
    return NULL;
}

void diff_free(struct diff *diff) {
    vec_free(&diff->rows);
    free(diff->row_of[OLD]);
    free(diff->row_of[NEW]);
    repeats_free(&diff->repeats);
    caveats_free(&diff->caveats);
    interner_free(&diff->strings);
}

static double judged(const struct diff *diff, const struct amount amounts[2], enum diff_side side) {
    return diff->options.by_share ? amount_share(amounts[side], diff_all(diff)[side])
                                  : diff_mean(diff, amounts, side);
}

static double change_between(double old, double new) {
    return old > 0 ? new / old - 1 : new > 0 ? (double)INFINITY : 0;
}

double diff_rise(const struct diff *diff, const struct amount amounts[2]) {
    return judged(diff, amounts, NEW) - judged(diff, amounts, OLD);
}

double diff_change(const struct diff *diff, const struct amount amounts[2]) {
    return change_between(judged(diff, amounts, OLD), judged(diff, amounts, NEW));
}

double diff_whole_change(const struct diff *diff, enum whole_measure measure) {
    const struct amount *amounts = diff->wholes[measure].compared.amounts;
    return change_between(diff_mean(diff, amounts, OLD), diff_mean(diff, amounts, NEW));
}

bool diff_shows_waiting(const struct diff *diff) {
    const struct diff_whole *elapsed = &diff->wholes[WHOLE_ELAPSED],
                            *cpu = &diff->wholes[WHOLE_CPU];
    if (!elapsed->compared.significant || !cpu->is_known)
        return false;
    /* On a busy machine, a wait for the CPU grows in proportion to the work. */
    if (cpu->compared.significant &&
        log1p(diff_whole_change(diff, WHOLE_CPU)) / log1p(diff_whole_change(diff, WHOLE_ELAPSED)) >
            0.5)
        return false;
    /* Threads side by side spend CPU time faster than the clock runs. */
    double threads =
        fmax(1, amount_share(cpu->compared.amounts[OLD], elapsed->compared.amounts[OLD]));
    return diff_rise(diff, cpu->compared.amounts) / threads /
               diff_rise(diff, elapsed->compared.amounts) <
           0.5;
}
