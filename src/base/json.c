#include "base/json.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

/* Deeper values stay on their parent's line, which puts each row of a table on a line. */
enum {
    INDENTED_DEPTH = 2
};

static void put_string(FILE *stream, const char *text) {
    fputc_unlocked('"', stream);
    while (*text) {
        const char *start = text;
        while (*text >= ' ' && *text < 0x7f && *text != '"' && *text != '\\')
            text++;
        fwrite_unlocked(start, 1, (size_t)(text - start), stream);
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
        fprintf(json->stream, "\n%*s", 2 * (int)json->depth, "");
    else if (json->has_items)
        fputc_unlocked(' ', json->stream);
    json->has_items = true;
    if (key) {
        put_string(json->stream, key);
        fputs_unlocked(": ", json->stream);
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
    fputs_unlocked(word, json->stream);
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

void json_uint(struct json *json, const char *key, uint64_t number) {
    /* fprintf would take a quarter of the time of a large table. */
    char digits[sizeof "18446744073709551615"] = {0}, *first = &digits[sizeof digits - 1];
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    put_word(json, key, first);
}

void json_int(struct json *json, const char *key, int64_t number) {
    begin_value(json, key);
    fprintf(json->stream, "%" PRId64, number);
}

void json_real(struct json *json, const char *key, double number) {
    if (!isfinite(number)) {
        json_null(json, key);
        return;
    }
    begin_value(json, key);
    fprintf(json->stream, "%.15g", number);
}
