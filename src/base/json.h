/* Writes JSON that is valid UTF-8 whatever bytes it is given: `struct json json = {stdout};`.
 * `key` names the member within an object, and is NULL elsewhere. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *stream;
    unsigned depth;
    bool has_items;
};

void json_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* A byte that is not UTF-8 is spelled \xNN, as text. NULL gives null. */
void json_string(struct json *json, const char *key, const char *text);
void json_uint(struct json *json, const char *key, uint64_t number);
void json_int(struct json *json, const char *key, int64_t number);
/* null unless it is known. */
void json_known(struct json *json, const char *key, uint64_t number, bool is_known);
/* null unless it is finite. */
void json_real(struct json *json, const char *key, double number);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);
/* Text that is JSON already: a value or, without a key, several with ", " between them. */
void json_verbatim(struct json *json, const char *key, const char *text, size_t length);
