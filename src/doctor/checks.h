/* What the doctor looks at. */
#pragma once

#include "base/vec.h"
#include "machine/sysctl.h"

/* What the self-test says of a method. The numbers go over ssh. */
enum trust {
    TRUST_NOT_A_METHOD, /* the check is of another kind */
    TRUST_TRUSTED,
    TRUST_WRONG,
    TRUST_ABSENT,
    TRUST_UNTESTED, /* the trial could not run */
    TRUST_COUNT,
};

struct check {
    const char *name;
    bool ok;
    char *detail;
    char *fix;          /* commands or advice, perhaps several lines; "" if nothing is needed */
    struct sysctl cure; /* the fix, if it is just this; else its name is NULL */
    enum trust trust;
};

typedef VEC(struct check) check_vec;

/* The kinds of profiling that work for this user now. The first is the most basic one. */
void checks_of_abilities(check_vec *checks);
/* The limits and the set-up that bear on them. */
void checks_of_setup(check_vec *checks);
void checks_free(check_vec *checks);

/* For those who add checks. `fix` is NULL for one that passed. */
__attribute__((format(printf, 4, 5))) void check_add(check_vec *checks, const char *name,
                                                     const char *fix, const char *format, ...);
/* Gives the last check a setting as its fix. */
void check_set_cure(check_vec *checks, struct sysctl cure);
