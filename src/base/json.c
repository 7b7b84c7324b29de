#include "base/json.h"

#include "base/text.h"

#include <math.h>

/* Deeper values stay on their parent's line, which puts each row of a table on a line. */
enum {
    INDENTED_DEPTH = 2
};

enum {
    FEW_BYTES = 8
};

/* fputc_unlocked is inlined, so for a few bytes it is quicker than a call. */
static inline void put_bytes(FILE *stream, const char *bytes, size_t count) {
    if (count > FEW_BYTES)
        fwrite_unlocked(bytes, 1, count, stream);
    else
        for (size_t i = 0; i < count; i++)
            fputc_unlocked(bytes[i], stream);
}

static void put_string(FILE *stream, const char *text) {
    fputc_unlocked('"', stream);
    while (*text) {
        const char *start = text;
        while (*text >= ' ' && *text < 0x7f && *text != '"' && *text != '\\')
            text++;
        put_bytes(stream, start, (size_t)(text - start));
        if (!*text)
            break;
        start = text;
        int32_t character = utf8_next(&text);
        if (character < 0)
            fprintf(stream, "\\\\x%02x", (uint8_t)*start);
        else if (character == '"' || character == '\\')
            fprintf(stream, "\\%c", character);
        else if (text_is_control(character))
            fprintf(stream, "\\u%04x", (unsigned)character);
        else
            fwrite_unlocked(start, 1, (size_t)(text - start), stream);
    }
    fputc_unlocked('"', stream);
}

static void begin_value(struct json *json, const char *key) {
    if (json->has_items)
        fputc_unlocked(',', json->stream);
    if (json->depth && json->depth <= INDENTED_DEPTH)
        put_bytes(json->stream, "\n    ", 1 + 2 * (size_t)json->depth);
    else if (json->has_items)
        fputc_unlocked(' ', json->stream);
    json->has_items = true;
    if (key) {
        put_string(json->stream, key);
        put_bytes(json->stream, ": ", 2);
    }
}

static void open_bracket(struct json *json, const char *key, char bracket) {
    begin_value(json, key);
    fputc_unlocked(bracket, json->stream);
    json->depth++;
    json->has_items = false;
}

static void close_bracket(struct json *json, char bracket) {
    json->depth--;
    if (json->has_items && json->depth < INDENTED_DEPTH)
        fprintf(json->stream, "\n%*s", 2 * (int)json->depth, "");
    fputc_unlocked(bracket, json->stream);
    json->has_items = json->depth > 0;
    if (!json->depth)
        fputc_unlocked('\n', json->stream);
}

void json_object(struct json *json, const char *key) {
    open_bracket(json, key, '{');
}

void json_end_object(struct json *json) {
    close_bracket(json, '}');
}

void json_array(struct json *json, const char *key) {
    open_bracket(json, key, '[');
}

void json_end_array(struct json *json) {
    close_bracket(json, ']');
}

static void put_word(struct json *json, const char *key, const char *word) {
    begin_value(json, key);
    put_bytes(json->stream, word, strlen(word));
}

void json_null(struct json *json, const char *key) {
    put_word(json, key, "null");
}

void json_known(struct json *json, const char *key, uint64_t number, bool is_known) {
    if (is_known)
        json_uint(json, key, number);
    else
        json_null(json, key);
}

void json_bool(struct json *json, const char *key, bool value) {
    put_word(json, key, value ? "true" : "false");
}

void json_string(struct json *json, const char *key, const char *text) {
    if (!text) {
        json_null(json, key);
        return;
    }
    begin_value(json, key);
    put_string(json->stream, text);
}

void json_verbatim(struct json *json, const char *key, const char *text, size_t length) {
    begin_value(json, key);
    put_bytes(json->stream, text, length);
}

void json_uint(struct json *json, const char *key, uint64_t number) {
    char text[NUMBER_TEXT_SIZE];
    json_verbatim(json, key, text, (size_t)(text_put_uint(text, number) - text));
}

void json_int(struct json *json, const char *key, int64_t number) {
    char text[NUMBER_TEXT_SIZE] = "-";
    char *end =
        text_put_uint(text + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number);
    json_verbatim(json, key, text, (size_t)(end - text));
}

void json_real(struct json *json, const char *key, double number) {
    char text[NUMBER_TEXT_SIZE];
    if (isfinite(number))
        json_verbatim(json, key, text, (size_t)(text_put_real(text, number) - text));
    else
        json_null(json, key);
}
