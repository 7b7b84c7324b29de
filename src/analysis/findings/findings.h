/* What stands out in a selection, each in a sentence, with what to try. The terminal, JSON and the
 * viewer all show these, from the one table of rules in findings.c. */
#pragma once

#include "analysis/caveats/caveats.h"
#include "analysis/waits/waits.h"
#include "profile/flat.h"

struct finding {
    const char *code;    /* a word for programs, such as "false-sharing" */
    const char *view;    /* where its detail is */
    const char *subject; /* the row there that it is about, or NULL */
    const char *text;
    const char *advice;       /* or NULL */
    struct short_text figure; /* the number that `text` starts with, or "" */
    double share;             /* of the time; NAN if it is not about time */
    bool is_estimate;
    const char *function, *file; /* NULL unless it has a place in the code */
    uint32_t line;
};

/* `{0}` is an empty list. It owns the strings of its findings. */
struct findings {
    VEC(struct finding) list;
    struct arena arena;
};

/* Adds a copy of `finding`, whose text is its figure followed by the formatted words. */
__attribute__((format(printf, 3, 4))) void
findings_add(struct findings *findings, struct finding finding, const char *format, ...);
void findings_free(struct findings *findings);

/* Appends what all rules find, the largest share first. `functions` is the selection's flat profile
 * by function. Without it, the rules that only repeat the first row of a table are left out. */
void findings_find(const struct selection *selection, const flat_vec *functions,
                   struct findings *findings);
/* Only the rules on waits, for a view that has those at hand. */
void findings_of_waits(const struct waits_found *waits, struct findings *findings);
struct critical_path;
struct locks;
void findings_of_locks(const struct waits_found *waits, const struct locks *locks,
                       struct findings *findings);
void findings_of_path(const struct critical_path *path, struct findings *findings);
