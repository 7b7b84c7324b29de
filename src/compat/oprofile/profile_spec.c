#include "compat/oprofile/profile_spec.h"

#include "base/file.h"
#include "cli/frame/command.h"
#include "compat/oprofile/lists.h"

#include <fnmatch.h>

static const char *const tag_names[TAG_KINDS] = {
    [TAG_SESSION] = "session",     [TAG_SESSION_EXCLUDE] = "session-exclude",
    [TAG_ARCHIVE] = "archive",     [TAG_IMAGE] = "image",
    [TAG_LIB_IMAGE] = "lib-image", [TAG_IMAGE_EXCLUDE] = "image-exclude",
    [TAG_EVENT] = "event",         [TAG_COUNT] = "count",
    [TAG_UNIT_MASK] = "unit-mask", [TAG_CPU] = "cpu",
    [TAG_TGID] = "tgid",           [TAG_TID] = "tid",
};

const char *spec_tag_name(enum spec_tag tag) {
    return tag_names[tag];
}

static struct error *check_value(enum spec_tag tag, const char *value) {
    uint64_t number;
    if (!*value)
        return error_new("a value is missing");
    if (tag >= TAG_COUNT && tag <= TAG_TID && strcmp(value, "all") != 0 &&
        !number_parse(value, &number))
        return error_new("'%.200s' is not a number", value);
    return NULL;
}

static struct error *add_values(struct profile_spec *spec, enum spec_tag tag, const char *list) {
    string_vec *values = &spec->values[tag];
    size_t first = values->len;
    if (tag == TAG_ARCHIVE)
        vec_push(values, arena_string(&spec->arena, list));
    else
        list_split(list, &spec->arena, values);
    if (values->len > (tag == TAG_ARCHIVE ? 1 : SPEC_VALUE_LIMIT))
        return tag == TAG_ARCHIVE ? error_new("only one archive can be read at a time")
                                  : error_new("there are more than %d values", SPEC_VALUE_LIMIT);
    struct error *err = NULL;
    for (size_t i = first; !err && i < values->len; i++)
        err = check_value(tag, values->items[i]);
    return err;
}

static struct error *add_tagged(struct profile_spec *spec, const char *word) {
    size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz-");
    if (!length || word[length] != ':')
        return add_values(spec, TAG_NONE, word);
    AUTO_FREE char *name = string_copy_n(word, length);
    for (enum spec_tag tag = 0; tag < TAG_NONE; tag++)
        if (strcmp(name, tag_names[tag]) == 0)
            return add_values(spec, tag, word + length + 1);
    if (strcmp(name, "sample-file") == 0 || strcmp(name, "binary") == 0)
        return error_hint(
            error_new("%s: is for OProfile's old sample files, which Scorch does not read", name),
            "image:PATH");
    const char *closest = closest_word(name, tag_names);
    return error_hint(error_new("there is no such tag"), "%s:%.200s", closest ? closest : "image",
                      closest ? word + length + 1 : word);
}

static struct error *add_word(struct profile_spec *spec, const char *word) {
    struct error *err = add_tagged(spec, word);
    return err ? error_with_status(error_wrap(err, "invalid specification '%.200s'", word),
                                   EXIT_USAGE)
               : NULL;
}

static struct error *bad_braces(const char *problem) {
    return error_hint(error_new("invalid comparison: %s", problem),
                      "opreport -l COMMON { OLD } { NEW }, with spaces around each brace");
}

struct error *profile_specs_parse(char *const *words, size_t count, struct profile_specs *specs) {
    size_t closed = 0;
    bool is_open = false;
    for (size_t i = 0; i < count; i++) {
        bool is_empty = strcmp(words[i], "{}") == 0;
        bool opens = is_empty || strcmp(words[i], "{") == 0;
        bool closes = is_empty || strcmp(words[i], "}") == 0;
        if (opens && (is_open || closed == 2))
            return bad_braces(is_open ? "braces do not nest" : "it has more than two sides");
        is_open |= opens;
        if (closes && !is_open)
            return bad_braces("a } has no {");
        for (size_t side = 0; side < 2 && !opens && !closes; side++) {
            struct error *err =
                !is_open || side == closed ? add_word(&specs->sides[side], words[i]) : NULL;
            if (err)
                return err;
        }
        is_open &= !closes;
        closed += closes;
    }
    if (is_open || closed == 1)
        return bad_braces(is_open ? "a { is not closed" : "it has only one side");
    specs->compares = closed;
    return NULL;
}

void profile_specs_free(struct profile_specs *specs) {
    for (size_t side = 0; side < 2; side++) {
        for (size_t tag = 0; tag < TAG_KINDS; tag++)
            vec_free(&specs->sides[side].values[tag]);
        arena_free(&specs->sides[side].arena);
    }
}

bool spec_admits_number(const struct profile_spec *spec, enum spec_tag tag, uint64_t number) {
    uint64_t wanted;
    vec_for_each (value, &spec->values[tag])
        if (!number_parse(*value, &wanted) || wanted == number) /* "all" is no number */
            return true;
    return !spec->values[tag].len;
}

bool patterns_match_path(const string_vec *patterns, const char *path) {
    vec_for_each (pattern, patterns) {
        const char *name = strchr(*pattern, '/') ? path : path_base(path);
        if (strcmp(*pattern, name) == 0 || fnmatch(*pattern, name, 0) == 0)
            return true;
    }
    return false;
}
