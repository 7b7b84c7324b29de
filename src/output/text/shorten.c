#include "output/text/shorten.h"

#include <ctype.h>

/* How much of a name to keep. Brackets nested deeper than their limit are emptied. */
struct cut {
    unsigned angle_depth;
    bool parameters;
    bool inner_scopes; /* those within brackets */
    bool impl;
};

static bool is_word(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

/* The length of what stands for itself at `at`, although it may hold brackets. */
static size_t literal_length(const char *name, const char *at) {
    static const char *const literals[] = {"(anonymous namespace)",
                                           "operator()",
                                           "operator<=>",
                                           "operator<<=",
                                           "operator>>=",
                                           "operator<<",
                                           "operator>>",
                                           "operator<=",
                                           "operator>=",
                                           "operator->",
                                           "operator<",
                                           "operator>"};
    if (text_starts_with(at, "->"))
        return 2;
    if (*at != '(' && (*at != 'o' || (at > name && is_word(at[-1]))))
        return 0;
    for (size_t i = 0; i < ARRAY_LEN(literals); i++)
        if (text_starts_with(at, literals[i]))
            return strlen(literals[i]);
    return 0;
}

/* Just past the bracket that closes the one at `at`, or the end of the name. */
static const char *past_group(const char *name, const char *at) {
    size_t depth = 0;
    do {
        size_t literal = literal_length(name, at);
        if (!literal && strchr("<({", *at))
            depth++;
        else if (!literal && strchr(">)}", *at))
            depth--;
        at += literal ? literal : 1;
    } while (*at && depth);
    return at;
}

static void add_cut(const char *name, struct cut cut, const char *dots, struct buffer *out) {
    unsigned depth = 0;
    for (const char *at = name; *at;) {
        size_t literal = literal_length(name, at);
        /* Rust's <Type as Trait> and <impl Type>, and Go's pkg.(*Type), say whose method it is. */
        bool qualifier =
            at == name || at[-1] == '.' || (cut.impl && text_starts_with(at, "<impl "));
        if (literal) {
            buffer_add(out, at, literal);
            at += literal;
        } else if (*at == '<' && !qualifier && depth >= cut.angle_depth) {
            buffer_printf(out, "<%s>", dots);
            at = past_group(name, at);
        } else if (*at == '(' && !qualifier && !cut.parameters && at[1] != ')') {
            buffer_printf(out, "(%s)", dots);
            at = past_group(name, at);
        } else {
            depth += *at == '<' && !qualifier;
            depth -= *at == '>' && depth;
            buffer_add_byte(out, (uint8_t)*at++);
        }
    }
}

/* Just past the first `separator` outside brackets, or NULL. */
static const char *past_separator(const char *name, const char *separator) {
    for (const char *at = name; *at;) {
        size_t literal = literal_length(name, at);
        if (text_starts_with(at, separator))
            return at + strlen(separator);
        at = literal ? at + literal : strchr("<({", *at) ? past_group(name, at) : at + 1;
    }
    return NULL;
}

/* A demangled template function starts with its return type. */
static const char *past_return_type(const char *name) {
    const char *end = past_separator(name, "("), *keyword = strstr(name, "operator");
    if (end && keyword && keyword < end)
        end = keyword;
    for (const char *rest; end && (rest = past_separator(name, " ")); name = rest)
        if (rest > end || *rest == '(' || *rest == '<')
            break;
    return name;
}

/* Within brackets, a::b::C becomes C. */
static void add_unqualified(const char *name, struct buffer *out) {
    size_t word_start = out->len;
    for (const char *at = name, *group_end = name; *at; at++) {
        if (at >= group_end && *at == '<')
            group_end = past_group(name, at);
        if (at < group_end && text_starts_with(at, "::") && word_start < out->len) {
            out->len = word_start;
            at++;
            continue;
        }
        buffer_add_byte(out, (uint8_t)*at);
        if (!is_word(*at))
            word_start = out->len;
    }
}

/* Gives up the leading parts of `text` until it fits, but never the last, nor the one that
 * holds a {{closure}} or {lambda}. */
static void add_last_parts(const struct terminal *terminal, const char *text, const char *separator,
                           size_t columns, struct buffer *out) {
    const char *dots = terminal_dots(terminal), *rest = text;
    size_t width = terminal_columns(text), lead = terminal_columns(dots) + strlen(separator);
    for (const char *next; width + (rest > text ? lead : 0) > columns &&
                           (next = past_separator(rest, separator)) && *next && *next != '{';
         rest = next) {
        AUTO_FREE char *part = string_copy_n(rest, (size_t)(next - rest));
        width -= terminal_columns(part);
    }
    if (rest > text && width + lead <= columns)
        buffer_printf(out, "%s%s", dots, separator);
    terminal_fit(terminal, rest, columns, out);
}

void shorten_name(const struct terminal *terminal, const char *name, size_t columns,
                  struct buffer *out) {
    static const struct cut cuts[] = {
        {2, true, true, true},  {1, true, true, true},   {1, false, true, true},
        {0, false, true, true}, {0, false, false, true}, {0, false, false, false},
    };
    AUTO(buffer_free) struct buffer cut = {0}, bare = {0};
    const char *text = name;
    for (size_t i = 0; i < ARRAY_LEN(cuts) && terminal_columns(text) > columns; i++) {
        cut.len = bare.len = 0;
        add_cut(past_return_type(name), cuts[i], terminal_dots(terminal), &cut);
        if (!cuts[i].inner_scopes)
            add_unqualified(buffer_string(&cut), &bare);
        text = buffer_string(cuts[i].inner_scopes ? &cut : &bare);
    }
    add_last_parts(terminal, text, "::", columns, out);
}

void shorten_path(const struct terminal *terminal, const char *path, size_t columns,
                  struct buffer *out) {
    add_last_parts(terminal, path, "/", columns, out);
}
