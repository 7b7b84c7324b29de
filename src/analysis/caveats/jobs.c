#include "analysis/caveats/jobs.h"

#include "analysis/imbalance.h"

#include <inttypes.h>

#define ONE_JOB "a folder of its own for each job"

enum {
    MOST_NAMED_GAPS = 4
};

static int by_rank(const void *a, const void *b) {
    const struct input *one = *(const struct input *const *)a;
    const struct input *other = *(const struct input *const *)b;
    int order = COMPARE(one->recording->run.rank, other->recording->run.rank);
    return order ? order : COMPARE(one, other);
}

struct gaps {
    struct buffer text;
    size_t count;
    uint64_t ranks;
};

static void add_gap(struct gaps *gaps, uint64_t first, uint64_t end) {
    if (first >= end)
        return;
    gaps->ranks += end - first;
    if (++gaps->count > MOST_NAMED_GAPS) {
        buffer_add_text(&gaps->text, gaps->count == MOST_NAMED_GAPS + 1 ? " and more" : "");
        return;
    }
    buffer_printf(&gaps->text, "%s%" PRIu64, gaps->count > 1 ? ", " : "", first);
    if (end - first > 1)
        buffer_printf(&gaps->text, "-%" PRIu64, end - 1);
}

void check_job(const struct profile *profile, caveat_vec *caveats) {
    if (!profile_is_of_ranks(profile))
        return;
    AUTO_VEC VEC(const struct input *) inputs = {0};
    vec_for_each (input, &profile->inputs)
        vec_push(&inputs, input);
    vec_sort(&inputs, by_rank);
    for (size_t i = 1; i < inputs.len; i++) {
        const struct input *one = inputs.items[i - 1], *other = inputs.items[i];
        const struct run_info *a = &one->recording->run, *b = &other->recording->run;
        if (a->rank == b->rank) {
            caveats_add(caveats, "several-jobs", ONE_JOB,
                        "the files are not those of one job: %s and %s are both rank %" PRIu64,
                        one->path, other->path, a->rank - 1);
            return;
        }
        if (a->ranks != b->ranks) {
            caveats_add(caveats, "several-jobs", ONE_JOB,
                        "the files are not those of one job: %s and %s are from jobs of different "
                        "sizes",
                        one->path, other->path);
            return;
        }
    }
    struct gaps gaps = {0};
    uint64_t next = 0;
    vec_for_each (input, &inputs) {
        add_gap(&gaps, next, (*input)->recording->run.rank - 1);
        next = (*input)->recording->run.rank;
    }
    add_gap(&gaps, next, inputs.items[0]->recording->run.ranks);
    if (gaps.ranks)
        caveats_add(caveats, "missing-ranks", NULL,
                    "this is not the whole job: there is no file of rank%s %s",
                    gaps.ranks == 1 ? "" : "s", buffer_string(&gaps.text));
    buffer_free(&gaps.text);
}
