/* Growing bytes or text: the writing counterpart of the cursor. `{0}` is an empty buffer. */
#pragma once

#include "base/cursor.h"
#include "base/memory.h"

#include <stdarg.h>

struct buffer {
    uint8_t *items;
    size_t len, cap;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_byte(struct buffer *buffer, uint8_t byte);
/* Without the terminator. */
void buffer_add_text(struct buffer *buffer, const char *text);
/* Little-endian, 1 to 8 bytes. */
void buffer_add_uint(struct buffer *buffer, uint64_t value, size_t size);
void buffer_add_uleb(struct buffer *buffer, uint64_t value);
/* The length in LEB128, then the bytes. */
void buffer_add_blob(struct buffer *buffer, struct span bytes);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format,
                                                         ...);
__attribute__((format(printf, 2, 0))) void buffer_vprintf(struct buffer *buffer, const char *format,
                                                          va_list arguments);

/* The content with a terminator after it, valid until the next change. */
__attribute__((returns_nonnull)) char *buffer_string(struct buffer *buffer);
/* Hands the terminated content over, and leaves the buffer empty. */
__attribute__((returns_nonnull)) char *buffer_take_string(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/* Within a function that ends in `format, ...`: the text that those give. The caller frees it. */
#define FORMATTED(format)                                                                          \
    ({                                                                                             \
        struct buffer text_ = {0};                                                                 \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        buffer_vprintf(&text_, format, arguments_);                                                \
        va_end(arguments_);                                                                        \
        buffer_take_string(&text_);                                                                \
    })

static inline struct span buffer_span(const struct buffer *buffer) {
    return (struct span){buffer->items, buffer->len};
}
