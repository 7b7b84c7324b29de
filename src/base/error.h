/* Errors are returned objects; NULL means success. An error gathers context on its way up and is
 * printed once, as its cause and the next step. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct error {
    char *message;
    char *hint;      /* what to try, or NULL */
    int errno_value; /* 0 unless a system call failed */
    int exit_status; /* 0 leaves the choice to the command */
    bool is_limit;   /* a resource limit is the cause, and `hint` tells how to raise it */
};

#define ERROR_RESULT __attribute__((warn_unused_result))
#define ERROR_MAKER(at) __attribute__((returns_nonnull, format(printf, at, (at) + 1)))

ERROR_MAKER(1) struct error *error_new(const char *format, ...);
/* Appends the system's text for `errno_value`, and the resource limit if one is behind it. */
ERROR_MAKER(2) struct error *error_errno(int errno_value, const char *format, ...);
/* Puts context in front: "context: cause". Returns `error`. */
ERROR_MAKER(2) struct error *error_wrap(struct error *error, const char *format, ...);
/* Sets the next step, replacing an earlier one unless that is to raise a limit. Returns `error`. */
ERROR_MAKER(2) struct error *error_hint(struct error *error, const char *format, ...);
/* Adds a line to the next step. */
__attribute__((format(printf, 2, 3))) void error_add_hint(struct error *error, const char *format,
                                                          ...);
__attribute__((returns_nonnull)) struct error *error_with_status(struct error *error, int status);

/* Control characters in the text are not passed on to the terminal. */
void error_print(const struct error *error, FILE *stream);
void error_free(struct error *error);

#ifdef __clang_analyzer__
/* The static analyzer ignores `returns_nonnull`, and would take a new error for a success. */
static inline struct error *error_made_(struct error *error) {
    if (!error)
        __builtin_unreachable();
    return error;
}
#define error_new(...) error_made_(error_new(__VA_ARGS__))
#define error_errno(...) error_made_(error_errno(__VA_ARGS__))
#define error_wrap(...) error_made_(error_wrap(__VA_ARGS__))
#define error_hint(...) error_made_(error_hint(__VA_ARGS__))
#define error_with_status(...) error_made_(error_with_status(__VA_ARGS__))
#endif
