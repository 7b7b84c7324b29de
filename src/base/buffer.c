#include "base/buffer.h"

#include "base/vec.h"

#include <stdio.h>

void buffer_add(struct buffer *buffer, const void *bytes, size_t size) {
    if (!size)
        return;
    vec_reserve(buffer, size);
    memcpy(buffer->items + buffer->len, bytes, size);
    buffer->len += size;
}

void buffer_add_byte(struct buffer *buffer, uint8_t byte) {
    vec_push(buffer, byte);
}

void buffer_add_text(struct buffer *buffer, const char *text) {
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_uint(struct buffer *buffer, uint64_t value, size_t size) {
    uint64_t little = htole64(value);
    buffer_add(buffer, &little, size);
}

void buffer_add_uleb(struct buffer *buffer, uint64_t value) {
    vec_reserve(buffer, 10);
    for (; value >= 0x80; value >>= 7)
        buffer->items[buffer->len++] = (uint8_t)(value | 0x80);
    buffer->items[buffer->len++] = (uint8_t)value;
}

void buffer_add_blob(struct buffer *buffer, struct span bytes) {
    buffer_add_uleb(buffer, bytes.size);
    buffer_add(buffer, bytes.data, bytes.size);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) {
    for (size_t room = 64;;) {
        vec_reserve(buffer, room);
        room = buffer->cap - buffer->len;
        va_list copy;
        va_copy(copy, arguments);
        int length = vsnprintf((char *)buffer->items + buffer->len, room, format, copy);
        va_end(copy);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            buffer->len += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

char *buffer_string(struct buffer *buffer) {
    vec_reserve(buffer, 1);
    buffer->items[buffer->len] = '\0';
    return (char *)buffer->items;
}

char *buffer_take_string(struct buffer *buffer) {
    char *text = buffer_string(buffer);
    *buffer = (struct buffer){0};
    return text;
}

void buffer_free(struct buffer *buffer) {
    vec_free(buffer);
}
