/* Reads from a stack whose it is, and if it is a wait's, what that is for. */
#pragma once

#include "analysis/waits/waits.h"

/* Start with the first two. */
struct wait_reader {
    const struct profile *profile;
    bool inlines;
    struct map functions; /* what is known of each so far */
    struct arena arena;
};

void wait_reader_free(struct wait_reader *reader);
/* Whether the function is the program's, and not of the kernel, libc or a standard library. */
bool wait_reader_is_own(struct wait_reader *reader, uint32_t function);
/* Whether the row's function is that, or else one of Python, Java or JavaScript. */
bool wait_row_is_of_program(struct wait_reader *reader, const struct wait_row *row);

/* The leaf that tells a sample's cause. False for a sample of running code. */
bool wait_leaf_of(const struct profile *profile, uint32_t stack, struct wait_leaf *leaf);
/* A row without its amounts. `lock` is that of the stack's samples, or NULL. For a stack of running
 * code, only its place and its callers mean anything. */
struct wait_row wait_row_of_stack(struct wait_reader *reader, uint32_t stack,
                                  const struct lock_info *lock);
/* Gives the row the place and the callers that it has without the innermost inlined functions for
 * which `is_passed` is set. */
void wait_row_pass_over(struct wait_reader *reader, uint32_t stack, const bool *is_passed,
                        struct wait_row *row);
/* Sets the purpose, and the kind and the idleness that follow from it. */
void wait_row_set_purpose(struct wait_row *row, enum wait_purpose purpose);
