#include "symbols/names/bare_name.h"

#include "base/text.h"

#include <ctype.h>

static const char digits[] = "0123456789", hex_digits[] = "0123456789abcdef";

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

/* The length of `.isra.0.cold` and the like, if they are all that is left of a word. */
static size_t clone_suffix_length(const char *text) {
    static const char *const kinds[] = {
        "constprop", "isra",        "part",   "cold",    "lto_priv",   "llvm",
        "clone",     "specialized", "__uniq", "argelim", "localalias", "argprom",
    };
    const char *at = text;
    while (*at == '.') {
        size_t length = strspn(at + 1, digits);
        for (size_t i = 0; !length && i < ARRAY_LEN(kinds); i++)
            if (text_starts_with(at + 1, kinds[i]) && !is_word_byte(at[1 + strlen(kinds[i])]))
                length = strlen(kinds[i]);
        if (!length)
            break;
        at += 1 + length;
    }
    /* Go's main.part and main.clone are functions of their own: compilers number their clones. */
    bool is_clone = at > text && (isdigit((unsigned char)at[-1]) || strstr(text, ".cold") ||
                                  strstr(text, ".localalias") || strstr(text, ".arg"));
    return is_clone && (!*at || *at == ' ') ? (size_t)(at - text) : 0;
}

/* The length of what starts at `text` and differs between builds, or 0. */
static size_t unstable_length(const char *text) {
    if (text_starts_with(text, " [clone .") && strchr(text, ']'))
        return (size_t)(strchr(text, ']') - text) + 1;
    if (text_starts_with(text, " (.") && strchr(text, ')'))
        return (size_t)(strchr(text, ')') - text) + 1;
    if (text_starts_with(text, "::h") && strspn(text + 3, hex_digits) == 16 &&
        !is_word_byte(text[19]))
        return 19;
    if (*text == '[') { /* the hash of a crate */
        size_t length = strspn(text + 1, hex_digits);
        return length >= 12 && length <= 16 && text[1 + length] == ']' ? length + 2 : 0;
    }
    if (*text == '#') { /* {lambda(int)#2}, {closure#0} */
        size_t length = strspn(text + 1, digits);
        return length && text[1 + length] == '}' ? length + 1 : 0;
    }
    return clone_suffix_length(text);
}

/* Whether a number at the end of `kept` would count lambdas, as clang, Go and OpenMP spell them. */
static bool awaits_counter(struct buffer *kept, bool also_of_go) {
    static const char *const counted[] = {"$_", "'lambda", ".omp_outlined.", ".func", ".gowrap"};
    const size_t of_go = 2; /* the last ones */
    for (size_t i = 0; i < ARRAY_LEN(counted) - (also_of_go ? 0 : of_go); i++) {
        size_t length = strlen(counted[i]);
        if (kept->len >= length && !memcmp(kept->items + kept->len - length, counted[i], length))
            return true;
    }
    return false;
}

static char *without_unstable_parts(const char *name, bool also_of_go) {
    struct buffer kept = {0};
    for (const char *at = name; *at;) {
        size_t dropped = at > name && strchr(" :[#.", *at) ? unstable_length(at) : 0;
        if (isdigit((unsigned char)*at) && awaits_counter(&kept, also_of_go))
            dropped = strspn(at, digits);
        if (dropped)
            at += dropped;
        else
            buffer_add_byte(&kept, (uint8_t)*at++);
    }
    return buffer_take_string(&kept);
}

char *stable_name(const char *name) {
    return without_unstable_parts(name, true);
}

/* Past the bracket that closes the one at `at`, or at the end. */
static const char *skip_brackets(const char *at) {
    size_t depth = 0;
    do {
        if (strchr("<([", *at))
            depth++;
        else if (strchr(">)]", *at) && !(*at == '>' && at[-1] == '-'))
            depth--;
    } while (*++at && depth);
    return at;
}

static size_t operator_length(const char *at) {
    const size_t word = strlen("operator");
    if (!text_starts_with(at, "operator") || is_word_byte(at[word]))
        return 0;
    if (text_starts_with(at + word, "()") || text_starts_with(at + word, "[]"))
        return word + 2;
    return word +
           (at[word] == ' ' ? strcspn(at + word, "(<") : strspn(at + word, "+-*/%^&|~!=<>,"));
}

/* Python's `<module>` and `f.<locals>.g`, and Java's `Shop.<init>`, have such a part. */
static size_t marker_length(const char *at) {
    size_t length = *at == '<' ? strspn(at + 1, "abcdefghijklmnopqrstuvwxyz") : 0;
    return length && at[1 + length] == '>' && strchr(". ", at[2 + length]) ? length + 2 : 0;
}

/* Rust's `<Type as Trait>::method` and Go's `main.(*Type).method` are known by their type. */
static const char *add_receiver(struct buffer *kept, const char *at) {
    const char *type = at + 1 + strspn(at + 1, "*&");
    buffer_add(kept, type, strcspn(type, "<[ >)"));
    return skip_brackets(at);
}

char *bare_name(const char *name) {
    /* People know Go's closures by their numbers: there is no `main.main.func`. */
    AUTO_FREE char *stable = without_unstable_parts(name, false);
    struct buffer kept = {0};
    bool after_parameters = false;
    for (const char *at = stable; *at;) {
        bool starts_word = at == stable || !is_word_byte(at[-1]);
        size_t length = starts_word ? operator_length(at) : 0;
        size_t marker = at == stable || at[-1] == '.' ? marker_length(at) : 0;
        if (marker) {
            buffer_add(&kept, at, marker);
            at += marker;
        } else if (length) {
            buffer_add(&kept, at, length);
            at += length + (at[length] == ' ');
        } else if (at == stable ? *at == '<' : *at == '(' && at[-1] == '.') {
            at = add_receiver(&kept, at);
        } else if (strchr("<([", *at)) {
            after_parameters |= *at == '(' && !text_starts_with(at, "(anonymous");
            at = skip_brackets(at);
        } else if (text_starts_with(at, " [")) {
            break; /* what a profile adds to tell functions apart */
        } else if (*at == ' ' && after_parameters) {
            at += strcspn(at, ":"); /* qualifiers */
        } else if (*at == ' ') {
            kept.len = 0; /* that was the return type */
            at++;
        } else if (text_starts_with(at, "::") &&
                   (!kept.len || kept.items[kept.len - 1] == ':' || at[2] == '<')) {
            at += 2; /* beside a scope that is left out */
        } else {
            buffer_add_byte(&kept, (uint8_t)*at++);
        }
    }
    if (!kept.len)
        buffer_add_text(&kept, stable);
    return buffer_take_string(&kept);
}
