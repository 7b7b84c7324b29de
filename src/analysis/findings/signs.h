/* The common causes of wasted CPU time, and the functions of libraries, runtimes and the kernel
 * that give them away. */
#pragma once

#include "profile/profile.h"

enum waste {
    WASTE_NONE,
    WASTE_UNOPTIMISED,
    WASTE_ALLOCATION,
    WASTE_COLLECTION,
    WASTE_COPYING,
    WASTE_SYSTEM_CALLS,
    WASTE_PAGE_FAULTS,
    WASTE_EXCEPTIONS,
    WASTE_REGEX,
    WASTE_SEARCH,
    WASTE_STRLEN,
    WASTE_STRING_COMPARISON,
    WASTE_COUNT,
};

enum language {
    LANGUAGE_ANY,
    LANGUAGE_CXX,
    LANGUAGE_RUST,
    LANGUAGE_PYTHON,
    LANGUAGE_COUNT,
};

struct cause_words {
    const char *code;
    const char *evidence;               /* follows "N% of the CPU time" */
    const char *advice[LANGUAGE_COUNT]; /* by the language of the own place */
    /* Below either it is no finding. They are higher for what a tuned program also has to do. */
    double least_share, least_ns;
};

extern const struct cause_words causes[WASTE_COUNT];

/* Of the signs that a stack has below its own code, the outermost counts. */
struct sign {
    enum waste cause;
    /* Lists for text_is_listed. The names are bare ones, without glibc's prefixes. Without
     * `modules`, any module of machine code will do but the kernel. */
    const char *names, *modules, *files;
    bool (*fits)(const char *full_name);
    const char *advice; /* where it can be more exact than that of its cause */
    unsigned hides;     /* a bit for each cause that is as it should be below this function */
    bool is_of_kernel;
    bool is_direct;    /* it counts only if own code calls it */
    bool yields;       /* to a sign of another cause below it */
    bool is_aftermath; /* as freeing is: its line is not the one to change */
    bool makes_new;    /* its copy is a new object */
    bool moves_bytes;  /* a system call that the kernel counts as I/O */
};

/* 0 is no sign. There are fewer than 256. */
extern const struct sign signs[];

enum {
    SIGN_UNOPTIMISED = 1, /* it has no names */
};

uint8_t sign_of(const struct profile *profile, const struct profile_function *function);
/* By the name of its source file. */
enum language language_of(const char *file);
