#include "base/error.h"

#include "base/buffer.h"
#include "base/text.h"

#include <string.h>

#define FORMATTED(format)                                                                          \
    ({                                                                                             \
        struct buffer text_ = {0};                                                                 \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        buffer_vprintf(&text_, format, arguments_);                                                \
        va_end(arguments_);                                                                        \
        buffer_take_string(&text_);                                                                \
    })

struct error *(error_new)(const char *format, ...) {
    struct error *error = memory_new(1, sizeof *error);
    error->message = FORMATTED(format);
    return error;
}

struct error *(error_errno)(int errno_value, const char *format, ...) {
    AUTO_FREE char *context = FORMATTED(format);
    struct error *error = error_new("%s: %s", context, strerror(errno_value));
    error->errno_value = errno_value;
    return error;
}

struct error *(error_wrap)(struct error *error, const char *format, ...) {
    AUTO_FREE char *context = FORMATTED(format);
    AUTO_FREE char *cause = error->message;
    error->message = string_format("%s: %s", context, cause);
    return error;
}

struct error *(error_hint)(struct error *error, const char *format, ...) {
    char *hint = FORMATTED(format);
    free(error->hint);
    error->hint = hint;
    return error;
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
