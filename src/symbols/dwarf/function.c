#include "symbols/dwarf/function.h"

#include "base/text.h"
#include "symbols/elf/symbol_names.h"
#include "symbols/names/demangle.h"
#include "symbols/names/language_names.h"

#include <ctype.h>
#include <dwarf.h>
#include <strings.h>

enum {
    REFERENCE_LIMIT = 16, /* from a copy to its declaration, and from a function to its host */
};

struct dwarf_function dwarf_function_read(struct dwarf_ref ref) {
    struct dwarf_function function = {0};
    struct dwarf_entry entry;
    for (int i = 0; i < REFERENCE_LIMIT && dwarf_entry_at(ref, &entry); i++) {
        function.declaration = ref;
        if (!function.name)
            function.name = dwarf_string(&entry, FIELD_NAME);
        if (!function.linkage_name)
            function.linkage_name = dwarf_string(&entry, FIELD_LINKAGE_NAME);
        if (!function.file && dwarf_has(&entry, FIELD_DECL_FILE))
            function.file = dwarf_source_file(ref.unit, dwarf_number(&entry, FIELD_DECL_FILE));
        if (!function.line)
            function.line = (uint32_t)dwarf_number(&entry, FIELD_DECL_LINE);
        function.is_external |= dwarf_has(&entry, FIELD_EXTERNAL);
        if (ref.unit->language)
            function.language = ref.unit->language;
        ref = dwarf_reference(&entry, FIELD_ORIGIN);
    }
    return function;
}

/* Whether a name in that language may need its scopes. Units that dwz made name no language. */
static bool has_scopes(unsigned language) {
    enum {
        LANGUAGE_C17 = 0x2c
    };
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
           language != DW_LANG_C11 && language != LANGUAGE_C17 && language != DW_LANG_Go;
}

static bool is_mangled(const char *name) {
    return name && name_is_mangled(name);
}

static void add_scope(const struct dwarf_entry *scope, const struct dwarf_function *member,
                      struct buffer *out) {
    bool is_type = scope->tag == DW_TAG_class_type || scope->tag == DW_TAG_structure_type ||
                   scope->tag == DW_TAG_union_type;
    if (!is_type && scope->tag != DW_TAG_namespace && scope->tag != DW_TAG_module)
        return;
    const char *name = dwarf_string(scope, FIELD_NAME);
    if (!name && dwarf_has(scope, FIELD_ORIGIN))
        name = dwarf_function_read(scope->self).name;
    if (name)
        buffer_printf(out, "%s::", name);
    else if (!is_type)
        buffer_add_text(out, "(anonymous namespace)::");
    else if (!text_starts_with(member->name, "operator()"))
        buffer_add_text(out, "{unnamed type}::");
    else if (member->line)
        buffer_printf(out, "{lambda@%u}::", member->line);
    else
        buffer_add_text(out, "{lambda}::");
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by REFERENCE_LIMIT */
static void add_qualified(const struct dwarf_function *function, int depth, struct buffer *out) {
    AUTO_VEC dwarf_ref_vec scopes = {0};
    if (depth < REFERENCE_LIMIT)
        dwarf_scopes_around(function->declaration, &scopes);
    /* The innermost function around it has the scopes further out in its own name. */
    struct dwarf_entry scope;
    size_t first = scopes.len;
    while (first && dwarf_entry_at(scopes.items[first - 1], &scope) &&
           scope.tag != DW_TAG_subprogram)
        first--;
    struct dwarf_function host =
        first ? dwarf_function_read(scopes.items[first - 1]) : (struct dwarf_function){0};
    if (is_mangled(host.linkage_name))
        name_add_demangled(out, host.linkage_name);
    else if (host.name)
        add_qualified(&host, depth + 1, out);
    if (host.name || is_mangled(host.linkage_name))
        buffer_add_text(out, "::");
    for (size_t i = first; i < scopes.len && out->len < NAME_LIMIT; i++)
        if (dwarf_entry_at(scopes.items[i], &scope))
            add_scope(&scope, function, out);
    buffer_add_text(out, function->name);
}

/* An entry has the name that the source gave it, where libraries give callers another through an
 * alias. And GCC leaves the linkage name out for functions that are local to their file. */
static bool symbol_is_better(const struct dwarf_function *function, const char *symbol) {
    if (!function->name || function->language == DW_LANG_Mips_Assembler)
        return true;
    if (!is_mangled(symbol))
        return function->name[0] == '_';
    /* Functions with equal code may have been folded into one, which has the symbols of all. */
    AUTO_FREE char *stem = string_copy_n(function->name, strcspn(function->name, "<"));
    return text_starts_with(stem, "operator") || strstr(symbol, stem + (stem[0] == '~'));
}

/* As with extern "C", where the scopes are not part of the name. */
static bool is_plain_symbol(const struct dwarf_function *function, const char *symbol) {
    size_t length = strlen(function->name);
    return symbol && strncmp(symbol, function->name, length) == 0 &&
           (symbol[length] == '\0' || symbol[length] == '.');
}

static bool add_ada(const struct dwarf_function *function, struct buffer *out) {
    enum {
        LANGUAGE_ADA_2005 = 0x2e,
        LANGUAGE_ADA_2012 = 0x2f,
    };
    unsigned language = function->language;
    return (language == DW_LANG_Ada83 || language == DW_LANG_Ada95 ||
            language == LANGUAGE_ADA_2005 || language == LANGUAGE_ADA_2012) &&
           function->name && name_add_ada(out, function->name);
}

/* The symbol has the unit and the enclosing routines, in capitals. DWARF 3 and later keep the case
 * of the routine and its class. */
static bool add_pascal(const struct dwarf_function *function, const struct symbol *symbol,
                       struct buffer *out) {
    if (function->language != DW_LANG_Pascal83 || !symbol || !function->name ||
        !name_add_pascal(out, symbol->name))
        return false;
    AUTO(buffer_free) struct buffer cased = {0};
    add_qualified(function, 0, &cased);
    char *name = buffer_string(out);
    for (char *rest = buffer_string(&cased), *word; (word = strsep(&rest, ":"));) {
        size_t length = strlen(word);
        for (char *part = name; length && (part = strchr(part, '.'));)
            if (strncasecmp(++part, word, length) == 0 && strchr(".(", part[length]))
                memcpy(part, word, length); /* NOLINT(bugprone-not-null-terminated-result) */
    }
    return true;
}

/* Local code of Haskell has no module in its symbol. Its entry has the name of the binding that it
 * is part of, or else that of its first block, such as c2V6. */
static void add_haskell(const struct dwarf_function *function, struct buffer *out) {
    const char *name = function->name;
    if (function->linkage_name && name_add_haskell(out, function->linkage_name))
        return;
    if (name && !(name[0] == 'c' && isdigit((uint8_t)name[1])))
        buffer_add_text(out, name);
}

static const char *add_by_language(const struct dwarf_function *function,
                                   struct symbol_table *table, const struct symbol *symbol,
                                   struct buffer *out) {
    if (function->language == DW_LANG_Haskell) {
        add_haskell(function, out);
        return NULL;
    }
    if (add_ada(function, out) || add_pascal(function, symbol, out))
        return NULL;
    if (is_mangled(function->linkage_name) || (!function->name && function->linkage_name)) {
        name_add_demangled(out, function->linkage_name);
        return function->linkage_name;
    }
    if (symbol && symbol_is_better(function, symbol->name)) {
        if (function->language == DW_LANG_Mips_Assembler) /* which OCaml's compiler goes through */
            symbol_add_own_name(table, symbol, out);
        else
            name_add_demangled(out, symbol->name);
        return symbol->name;
    }
    if (!function->name)
        return NULL;
    if (has_scopes(function->language) && !is_mangled(function->name) &&
        !is_plain_symbol(function, symbol ? symbol->name : NULL))
        add_qualified(function, 0, out);
    else
        name_add_demangled(out, function->name);
    return NULL;
}

const char *dwarf_function_add_name(const struct dwarf_function *function,
                                    struct symbol_table *table, const struct symbol *symbol,
                                    struct buffer *out) {
    const char *linked = add_by_language(function, table, symbol, out);
    out->len = out->len < NAME_LIMIT ? out->len : NAME_LIMIT;
    return linked;
}
