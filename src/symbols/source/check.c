#include "symbols/source/check.h"

#include "base/file.h"
#include "base/text.h"
#include "symbols/names/bare_name.h"

#include <ctype.h>
#include <strings.h>

enum {
    DECLARATION_REACH = 25, /* lines; a file that was edited a little is shown, with a flag */
    MACRO_REACH = 2,
    EXACT_REACH = 2, /* where the line table gives the first statement, and not the declaration */
    WITNESS_LIMIT = 64,
};

/* Scripts and configuration hold secrets, so a line table cannot name them. */
static const char *const c_family[] = {
    "c",   "h",   "cc",  "cp",  "cpp", "cxx", "c++",  "hh",  "hp", "hpp", "hxx", "h++", "tcc",
    "tpp", "txx", "ipp", "inl", "inc", "def", "cppm", "ixx", "m",  "mm",  "cu",  "cuh", NULL,
};
static const char *const other_languages[] = {
    "s",   "asm", "sx",  "rs", "go", "f",  "for",   "ftn", "f77",  "f90",  "f95", "f03", "f08",
    "fpp", "y",   "yy",  "l",  "ll", "re", "rl",    "zig", "d",    "adb",  "ads", "pas", "nim",
    "pyx", "pxd", "pxi", "hs", "ml", "cr", "swift", "kt",  "vala", "ispc", NULL,
};

static const char *const script_languages[] = {
    "py",  "pyw",  "js", "mjs",   "cjs",    "jsx", "ts", "mts",
    "cts", "java", "kt", "scala", "groovy", "clj", NULL,
};

static bool has_extension(const char *path, const char *const *extensions) {
    const char *dot = strrchr(path_base(path), '.');
    for (; dot && *extensions; extensions++)
        if (strcasecmp(dot + 1, *extensions) == 0)
            return true;
    return false;
}

/* Such as <vector>. */
static bool is_bare_header(const char *path) {
    return !strchr(path_base(path), '.') && strstr(path, "/include/");
}

bool source_has_source_name(const char *path) {
    return has_extension(path, c_family) || has_extension(path, other_languages) ||
           is_bare_header(path);
}

bool source_has_script_name(const char *path) {
    return has_extension(path, script_languages) || !strchr(path_base(path), '.');
}

bool source_lone_cr_ends_line(const char *path) {
    return has_extension(path, c_family) || has_extension(path, script_languages) ||
           is_bare_header(path);
}

static char *lines_around(const struct source_text *text, uint32_t line, uint32_t reach) {
    struct buffer lines = {0};
    for (uint32_t at = line > reach ? line - reach : 1;
         at <= text->starts.len && at <= (uint64_t)line + reach; at++) {
        source_text_add_line(text, at, &lines);
        buffer_add_byte(&lines, '\n');
    }
    return buffer_take_string(&lines);
}

/* Case is ignored for Fortran, and underscores may adjoin, as in the C library's aliases. */
static bool holds_word(const char *lines, const char *word) {
    size_t length = strlen(word);
    for (const char *at = lines; length && (at = strcasestr(at, word)); at++)
        if ((at == lines || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[length]))
            return true;
    return false;
}

/* The word that the function goes by in its source. A lambda has that of the function around it. */
static const char *own_word(char *bare) {
    static const char *const made_up[] = {"lambda",      "closure",      "func",
                                          "omp_fn",      "omp_outlined", "async_fn",
                                          "async_block", "impl",         NULL};
    const char *own = "";
    bool has_operator = false;
    for (char *rest = bare, *word; (word = strsep(&rest, ":.{}$'~@/ +-*%^&|!=<>,()[]"));) {
        char *after_prefix = strstr(word, "_MOD_"); /* of a Fortran module */
        word = after_prefix ? after_prefix + 5 : word + (text_starts_with(word, "__GI_") ? 5 : 0);
        word += strspn(word, "_");
        for (size_t length = strlen(word); length && word[length - 1] == '_';)
            word[--length] = '\0';
        bool is_made_up = false;
        for (const char *const *at = made_up; *at; at++)
            is_made_up |= strcmp(word, *at) == 0;
        has_operator |= strcmp(word, "operator") == 0;
        if (*word && !has_operator && !(is_made_up && *own))
            own = word;
    }
    return own;
}

/* A macro such as ENTRY(...) or TEST(...) may be what spells the name. */
static bool calls_macro(const char *lines) {
    for (const char *at = lines; *at; at++) {
        size_t length = strspn(at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
        at += length;
        if (length >= 4 && at[strspn(at, " ")] == '(')
            return true;
        if (!*at)
            break;
    }
    return false;
}

static bool is_declared(const struct declaration *declaration, const struct source_text *text,
                        bool exactly) {
    AUTO_FREE char *stable = stable_name(declaration->name), *bare = bare_name(stable);
    AUTO_FREE char *near =
        lines_around(text, declaration->line, exactly ? EXACT_REACH : DECLARATION_REACH);
    AUTO_FREE char *next_to = lines_around(text, declaration->line, exactly ? 0 : MACRO_REACH);
    if (strstr(bare, "operator") && (holds_word(next_to, "operator") || strstr(next_to, "](")))
        return true;
    return holds_word(near, own_word(bare)) || calls_macro(next_to);
}

bool source_holds_declaration(const struct source_request *request,
                              const struct source_text *text) {
    for (size_t i = 0; i < request->declarations.len && i < WITNESS_LIMIT; i++)
        if (is_declared(&request->declarations.items[i], text, false))
            return true;
    return false;
}

bool source_fits_exactly(const struct source_request *request, const struct source_text *text) {
    vec_for_each (number, &request->code_lines) {
        AUTO_FREE char *line = lines_around(text, *number, 0);
        if (!line[strspn(line, " \t\n")])
            return false;
    }
    size_t asked = 0, declared = 0;
    for (; asked < request->declarations.len && asked < WITNESS_LIMIT; asked++)
        declared += is_declared(&request->declarations.items[asked], text, true);
    return 2 * declared >= asked;
}
