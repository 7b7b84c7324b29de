#include "base/error.h"

#include "base/buffer.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

struct error *(error_new)(const char *format, ...) {
    struct error *error = memory_new(1, sizeof *error);
    error->message = FORMATTED(format);
    return error;
}

/* The system's own texts, such as "File too large", do not say that a limit was reached. */
static const struct limit {
    int errno_value;
    uint8_t resource; /* fits the type of either C library */
    const char *what;
    char option;
    bool is_in_bytes;
} limits[] = {
    {EMFILE, RLIMIT_NOFILE, "open files", 'n', false},
    {EFBIG, RLIMIT_FSIZE, "the size of files", 'f', true},
    {ENOMEM, RLIMIT_AS, "memory", 'v', true},
};

static void blame_limit(struct error *error, const struct limit *limit) {
    struct rlimit now;
    if (getrlimit(limit->resource, &now) != 0 || now.rlim_cur == RLIM_INFINITY)
        return;
    AUTO_FREE char *message = error->message;
    error->message = string_format(
        "%s; the limit on %s (ulimit -%c) is %s", message, limit->what, limit->option,
        limit->is_in_bytes ? text_byte_size(now.rlim_cur).text : text_count(now.rlim_cur).text);
    error->hint = string_format("raise `ulimit -%c`", limit->option);
    error->is_limit = true;
}

struct error *(error_errno)(int errno_value, const char *format, ...) {
    AUTO_FREE char *context = FORMATTED(format);
    struct error *error = error_new("%s: %s", context, strerror(errno_value));
    error->errno_value = errno_value;
    for (size_t i = 0; i < ARRAY_LEN(limits); i++)
        if (limits[i].errno_value == errno_value)
            blame_limit(error, &limits[i]);
    return error;
}

struct error *(error_wrap)(struct error *error, const char *format, ...) {
    AUTO_FREE char *context = FORMATTED(format);
    AUTO_FREE char *cause = error->message;
    error->message = string_format("%s: %s", context, cause);
    return error;
}

struct error *(error_hint)(struct error *error, const char *format, ...) {
    if (error->is_limit)
        return error;
    char *hint = FORMATTED(format);
    free(error->hint);
    error->hint = hint;
    return error;
}

void error_add_hint(struct error *error, const char *format, ...) {
    AUTO_FREE char *first = error->hint;
    AUTO_FREE char *line = FORMATTED(format);
    error->hint = first ? string_format("%s\n%s", first, line) : TAKE(line);
}

struct error *(error_with_status)(struct error *error, int status) {
    error->exit_status = status;
    return error;
}

void error_print(const struct error *error, FILE *stream) {
    text_print_message(stream, "scorch: ", error->message, error->hint);
}

void error_free(struct error *error) {
    if (!error)
        return;
    free(error->message);
    free(error->hint);
    free(error);
}
