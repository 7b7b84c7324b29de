#include "analysis/diff/conditions.h"

#include "analysis/diff/verdicts.h"
#include "profile/time_of_day.h"

#include <math.h>

#define EQUAL_LENGTHS 0.01 /* parts whose lengths differ by less than this are equal */

enum {
    FEW_SAMPLES = 500
};

static const struct recording *first_run(const struct diff *diff, enum diff_side side) {
    return diff->selections[side]->profile->inputs.items[0].recording;
}

/* Two builds lie in two folders, so the program's folder does not count. */
static const char *command_of(const struct recording *recording) {
    const char *command = recording->run.target, *start = command;
    for (const char *at = command; *at && *at != ' '; at++)
        start = *at == '/' ? at + 1 : start;
    return recording->run.target_kind == TARGET_COMMAND ? start : "";
}

static bool commands_differ(const struct recording *one, const struct recording *other) {
    return *command_of(one) && *command_of(other) &&
           strcmp(command_of(one), command_of(other)) != 0;
}

static void check_commands(struct diff *diff) {
    const struct recording *old = first_run(diff, OLD), *new = first_run(diff, NEW);
    if (!diff->options.ran_on_purpose && commands_differ(old, new))
        caveats_add(
            &diff->caveats, "different-commands", NULL,
            "the two sides ran different commands, which may not do the same work: %s and %s",
            old->run.target, new->run.target);
    for (enum diff_side side = OLD; side <= NEW; side++) {
        const struct recording *first = first_run(diff, side), *odd = NULL;
        vec_for_each (input, &diff->selections[side]->profile->inputs)
            odd = !odd && commands_differ(first, input->recording) ? input->recording : odd;
        if (odd && diff->repeats.count[side] > 1)
            caveats_add(&diff->caveats, "unlike-repeats", "one command's recordings on each side",
                        "the %s recordings count as repeats, but ran different commands: %s and %s",
                        side == OLD ? "old" : "new", first->run.target, odd->run.target);
    }
}

static uint64_t length_of_run(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    return selection_duration_ns(selection) /
           (profile_is_in_stretches(profile) ? 1 : profile->inputs.len);
}

bool diff_has_unequal_parts(const struct diff *diff) {
    const struct selection *old = diff->selections[OLD], *new = diff->selections[NEW];
    double old_length = (double)length_of_run(old), new_length = (double)length_of_run(new);
    return old->times.len &&
           new->times.len &&strcmp(old->profile->inputs.items[0].path,
                                   new->profile->inputs.items[0].path) == 0 &&
           fabs(new_length - old_length) > EQUAL_LENGTHS *old_length;
}

/* Of the timer or counter that ran, whichever event is compared; 0 if it is not known. */
static uint64_t rate_of(const struct recording *recording) {
    return recording->events.len ? recording->events.items[0].frequency : 0;
}

static void check_runs(struct diff *diff) {
    const struct recording *old = first_run(diff, OLD), *new = first_run(diff, NEW);
    bool are_whole = diff_runs_are_whole(diff);
    if (!diff->options.by_share && !are_whole)
        caveats_add(&diff->caveats, "partial-runs", "--shares compares shares instead",
                    "these are not runs of a command from start to end (they last %s and %s), "
                    "so they may not hold the same work",
                    text_duration(length_of_run(diff->selections[OLD])).text,
                    text_duration(length_of_run(diff->selections[NEW])).text);
    if (diff_has_unequal_parts(diff))
        caveats_add(&diff->caveats, "unequal-parts", "parts of one length, to compare amounts",
                    "the parts last %s and %s, so their shares are compared",
                    text_duration(length_of_run(diff->selections[OLD])).text,
                    text_duration(length_of_run(diff->selections[NEW])).text);
    if (!diff->options.by_share && rate_of(old) && rate_of(new) && rate_of(old) != rate_of(new))
        caveats_add(&diff->caveats, "different-rates", "record both with the same -F",
                    "the sides were sampled at %s and %s Hz. Their times include the cost of "
                    "sampling, so the faster rate makes a program look slower",
                    text_count(rate_of(old)).text, text_count(rate_of(new)).text);
    if (are_whole && old->end.code != new->end.code)
        caveats_add(&diff->caveats, "different-exits", NULL,
                    "the command exited with status %d in the old run and %d in the new",
                    (int)old->end.code, (int)new->end.code);
    if (strcmp(old->run.cpu_model, new->run.cpu_model) != 0)
        caveats_add(&diff->caveats, "different-machines", NULL,
                    "the runs are from different processors: %s and %s", old->run.cpu_model,
                    new->run.cpu_model);
    if (diff_drops_kernel(diff))
        caveats_add(&diff->caveats, "kernel-left-out", NULL,
                    "only one run sampled the kernel, so it is left out of both");
}

static void check_noise(struct diff *diff) {
    static const char by_turns[] = "scorch compare 'OLD COMMAND' 'NEW COMMAND' runs them by turns";
    const struct selection *old = diff->selections[OLD];
    bool has_spread = repeats_have_spread(&diff->repeats);
    if (!has_spread)
        caveats_add(&diff->caveats, "one-run", by_turns,
                    "one run a side cannot tell how much equal runs differ. Up to %g%% is assumed, "
                    "so a smaller change is not seen, a larger one may be the machine's, and there "
                    "are no intervals",
                    100 * diff_assumed_noise(diff));
    else if (!diff->repeats.is_paired && !diff->options.by_share)
        caveats_add(&diff->caveats, "not-by-turns", by_turns,
                    "the two sides did not take turns, so a change in the machine between them "
                    "would read as a change in the program");
    if ((old->profile->events.items[old->event].info.flags | diff->event->flags) &
        EVENT_NO_COUNTS) {
        if (!has_spread)
            caveats_add(&diff->caveats, "unknown-noise", "go by the sizes of the changes",
                        "the file does not say how many samples are behind its figures, so a "
                        "change that is marked as noise may well be real");
    } else if (diff->event->role == ROLE_SAMPLED && (diff->effective[OLD].samples < FEW_SAMPLES ||
                                                     diff->effective[NEW].samples < FEW_SAMPLES)) {
        caveats_add(
            &diff->caveats, "few-samples", "run for longer, or record with -F 4000",
            "with so few samples, only large changes in a function stand out from the noise");
    }
}

/* Repeats mostly have the same caveats, and one of a kind is enough. */
static void add_those_of_side(struct diff *diff, enum diff_side side) {
    AUTO(caveats_free) caveat_vec found = {0};
    caveats_find(diff->selections[side], &found);
    bool has_repeats = diff->repeats.count[side] > 1;
    vec_for_each (caveat, &found) {
        bool is_said = text_is_listed(caveat->code, "few-samples " CAVEAT_NO_SAMPLES);
        for (const struct caveat *earlier = found.items; has_repeats && earlier < caveat; earlier++)
            is_said |= strcmp(earlier->code, caveat->code) == 0;
        if (!is_said)
            caveats_add(&diff->caveats, caveat->code, caveat->hint, "%s run%s: %s",
                        side == OLD ? "old" : "new", has_repeats ? "s" : "", caveat->text);
    }
}

void diff_add_caveats(struct diff *diff) {
    check_commands(diff);
    check_runs(diff);
    check_noise(diff);
    add_those_of_side(diff, OLD);
    add_those_of_side(diff, NEW);
}
