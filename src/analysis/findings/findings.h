/* What is wrong with the program, where, and what to try. The terminal, JSON and the viewer all
 * show these, from the one table of rules in findings.c. A wrong finding costs more than a missing
 * one.
 */
#pragma once

#include "analysis/caveats/caveats.h"
#include "analysis/waits/waits.h"
#include "profile/flat.h"

struct finding {
    const char *code;    /* a word for programs, such as "false-sharing" */
    const char *view;    /* where its detail is */
    const char *subject; /* the row there that it is about, or NULL */
    const char *text;
    const char *advice;       /* one sentence, or NULL */
    struct short_text figure; /* the number that `text` starts with, or "" */
    double share;             /* of the time; NAN if it is not about time */
    bool is_estimate;
    const char *function, *file; /* NULL unless it has a place in the code */
    uint32_t line;
    uint32_t function_number; /* 1 + the profile's, if finding_set_place gave the place */
    const char *rerun;   /* the options of `record` that would tell more, or NULL; not copied */
    const char *command; /* findings_find makes it from those, where it can; or NULL */
    bool is_symptom;     /* of a serial section or an imbalance, if one of those is found */
};

/* `{0}` is an empty list. It owns the strings of its findings. */
struct findings {
    VEC(struct finding) list;
    struct arena arena;
    double waiting_share; /* of the time, as far as the rules have found */
};

/* Adds a copy of `finding`, whose text is its figure followed by the formatted words. */
__attribute__((format(printf, 3, 4))) void
findings_add(struct findings *findings, struct finding finding, const char *format, ...);
void findings_free(struct findings *findings);

/* `place` is a number of the profile's. */
void finding_set_place(struct finding *finding, const struct profile *profile, uint32_t place);
/* Such as "parse.c:12, in parse", for the caller to free; NULL if it has no place. */
char *finding_place_text(const struct finding *finding);

/* Fills the empty `findings` with the three that have the most time at stake, the largest first. */
void findings_find(const struct selection *selection, struct findings *findings);

/* Single rules, also for a view that has their analysis at hand. */
void findings_of_sharing(const struct selection *selection, struct findings *findings);
void findings_of_waits(const struct waits_found *waits, struct findings *findings);
struct critical_path;
struct locks;
void findings_of_locks(const struct waits_found *waits, const struct locks *locks,
                       struct findings *findings);
void findings_of_path(const struct critical_path *path, struct findings *findings);
