/* All that a reader must know before trusting a profile. Every view shows these. */
#pragma once

#include "base/text.h"
#include "profile/selection.h"

#define CAVEAT_NO_SAMPLES "no-samples"

struct caveat {
    const char *code; /* a word for programs, such as "lost-samples" */
    char *text;
    char *hint; /* what to try, or NULL */
};

typedef VEC(struct caveat) caveat_vec;

/* Appends those of the selection and of its recordings, gravest first. */
void caveats_find(const struct selection *selection, caveat_vec *caveats);
/* Copies `hint`, which may be NULL. `code` must outlive the list. */
__attribute__((format(printf, 4, 5))) void caveats_add(caveat_vec *caveats, const char *code,
                                                       const char *hint, const char *format, ...);
/* A hint that has the profile's recording between `before` and `after`, as a word of a command, or
 * FILE if there are several. The caller frees it. */
char *hint_with_file(const struct profile *profile, const char *before, const char *after);
/* The hint for code without line information. The caller frees it. */
char *hint_for_lines(const struct profile *profile);
void caveats_free(caveat_vec *caveats);
/* A share as a sentence has it: "41%", "2.5%" or "under 0.1%". */
struct short_text caveat_percent(double share);

/* Whether its shares can be trusted however few samples it has. */
bool event_is_exact(const struct profile_event *event);
/* For too few samples to trust, how far chance can move a share; otherwise 0. */
double sampling_margin(uint64_t samples);
/* The same, and 0 for an exact event. */
double few_samples_margin(const struct selection *selection);
