#include "symbols/elf/symbol_names.h"

#include "base/file.h"
#include "base/interner.h"
#include "base/text.h"
#include "symbols/names/demangle.h"
#include "symbols/names/language_names.h"

#include <strings.h>

enum {
    CLONE_REACH = 512,   /* symbols between a clone and the function that it was made from */
    ALIAS_LIMIT = 16384, /* symbols of one address */
};

static const struct scheme {
    bool (*add)(struct buffer *out, const char *symbol);
    /* The language's code defines or imports a symbol with the first and, at its end, the second.
     */
    const char *marker, *marker_end;
} schemes[] = {
    {name_add_pascal, "fpc_", ""},
    {name_add_ocaml, "caml", "code_begin"},
    {name_add_haskell, "stg_", "_info"},
    {name_add_ada, "__gnat_", ""},
};

/* `strings` end with a NUL. */
static bool holds_marker(struct span strings, const struct scheme *scheme) {
    const char *end = (const char *)strings.data + strings.size;
    for (const char *at = (const char *)strings.data;
         (at = memmem(at, (size_t)(end - at), scheme->marker, strlen(scheme->marker)));
         at += strlen(at))
        if (text_ends_with(at, scheme->marker_end))
            return true;
    return false;
}

static bool has_marker(struct symbol_table *table, const struct scheme *scheme) {
    uint8_t bit = (uint8_t)(1U << (scheme - schemes));
    if (!(table->markers_sought & bit))
        vec_for_each (strings, &table->string_tables)
            if (holds_marker(*strings, scheme))
                table->markers_found |= bit;
    table->markers_sought |= bit;
    return table->markers_found & bit;
}

/* The scheme that was undone, or NULL if nothing was appended. */
static const struct scheme *add_by_scheme(struct symbol_table *table, const char *name,
                                          struct buffer *out) {
    if (name_is_mangled(name) || strnlen(name, NAME_LIMIT) == NAME_LIMIT)
        return NULL;
    AUTO_FREE char *bare = string_copy_n(name, name_bare_length(name));
    size_t before = out->len;
    for (const struct scheme *scheme = schemes; scheme < schemes + ARRAY_LEN(schemes); scheme++) {
        bool is_absent = table->markers_sought & ~table->markers_found & 1U << (scheme - schemes);
        if (!is_absent && scheme->add(out, bare) && has_marker(table, scheme))
            return scheme;
        out->len = before;
    }
    return NULL;
}

void symbol_name_add(struct symbol_table *table, const char *name, struct buffer *out) {
    if (!add_by_scheme(table, name, out))
        name_add_demangled(out, name);
}

static const char *unit_of(const struct symbol_table *table, const struct symbol *symbol) {
    const char *unit = symbol->source ? table->sources.items[symbol->source - 1] : "";
    return *unit && *unit != '<' ? unit : NULL; /* GCC's LTO has "<artificial>" */
}

/* Two underscores are common in C, which Ada programs link with. GNAT names a file after its unit,
 * so a global symbol is not Ada's if the table lists Ada files but none for its first part. */
static bool lacks_ada_unit(const struct symbol_table *table, const char *name) {
    static const char *const runtime[] = {"ada__",        "ada_main__", "gnat__",
                                          "interfaces__", "system__",   "_ada_"};
    const char *end = strstr(name, "__");
    for (size_t i = 0; end && i < ARRAY_LEN(runtime); i++)
        end = text_starts_with(name, runtime[i]) ? NULL : end;
    bool lists_ada = false;
    for (size_t i = 0; end && i < table->sources.len; i++) {
        const char *file = path_base(table->sources.items[i]);
        size_t length = (size_t)(end - name);
        if (!text_ends_with(file, ".adb") && !text_ends_with(file, ".ads"))
            continue;
        if (strncasecmp(file, name, length) == 0 && strchr(".-", file[length]))
            return false;
        lists_ada = true;
    }
    return lists_ada;
}

void symbol_add_own_name(struct symbol_table *table, const struct symbol *symbol,
                         struct buffer *out) {
    const char *unit = unit_of(table, symbol);
    size_t before = out->len;
    const struct scheme *scheme =
        unit && text_ends_with(unit, ".c") ? NULL : add_by_scheme(table, symbol->name, out);
    if (scheme && (scheme->add != name_add_ada || unit || !lacks_ada_unit(table, symbol->name)))
        return;
    out->len = before;
    name_add_demangled(out, symbol->name);
}

/* A clone lies among the other code of its source file. One with other parameters is not taken for
 * a global function's, since it may be all that is left of a static one with the same name. */
static const struct symbol *original_of(const struct symbol_table *table,
                                        const struct symbol *clone) {
    size_t length = name_original_length(clone->name);
    if (!clone->name[length])
        return clone;
    const char *suffix = clone->name + length;
    bool may_be_global = !strstr(suffix, ".constprop") && !strstr(suffix, ".isra");
    const struct symbol *first_clone = clone;
    size_t at = (size_t)(clone - table->symbols.items);
    for (size_t step = 2; step < 2 * (size_t)CLONE_REACH; step++) {
        size_t index = step % 2 ? at - step / 2 : at + step / 2;
        const struct symbol *other =
            index < table->symbols.len ? &table->symbols.items[index] : NULL;
        if (!other || strncmp(other->name, clone->name, length) != 0)
            continue;
        bool same_source = other->source == clone->source;
        if (!other->name[length] && (same_source || (may_be_global && !unit_of(table, other))))
            return other;
        if (same_source && unit_of(table, clone) && other < first_clone &&
            name_original_length(other->name) == length)
            first_clone = other;
    }
    return first_clone;
}

void symbol_identify(struct symbol_table *table, const struct symbol *symbol,
                     struct source_place *place) {
    if (name_is_unique(symbol->name)) {
        place->tag = name_tag(symbol->name);
        return;
    }
    /* GHC splits a function into a wrapper and a worker, and each name has its module. */
    AUTO(buffer_free) struct buffer name = {0};
    const struct scheme *scheme =
        text_ends_with(symbol->name, "_info") ? add_by_scheme(table, symbol->name, &name) : NULL;
    if (scheme && scheme->add == name_add_haskell)
        return;
    const struct symbol *original = original_of(table, symbol);
    place->tag = function_tag(hash_u64(original->start));
    place->unit = unit_of(table, original);
}

/* Nothing in a symbol table tells an alias from folded code. But a mangled name is one function's
 * alone, and a C library's function with aliases has one that is weak, versioned or reserved. */
static bool shows_aliasing(const struct symbol *symbol) {
    if (symbol->flaws & FLAW_CHOOSER)
        return true;
    if (name_is_mangled(symbol->name) || strstr(symbol->name, "_MOD_"))
        return false;
    return symbol->flaws & (FLAW_WEAK | FLAW_OLD_VERSION) || strchr(symbol->name, '@') ||
           text_starts_with(symbol->name, "__") || text_starts_with(symbol->name, "_IO_");
}

static int alphabetical(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void symbol_add_folded_names(struct symbol_table *table, uint64_t start, const char *known,
                             struct buffer *out) {
    const struct symbol *symbols = table->symbols.items;
    size_t end = vec_upper_bound(&table->symbols, start, start), first = end;
    while (first && symbols[first - 1].start == start && end - first < ALIAS_LIMIT)
        first--;
    if (end - first < 2)
        return;
    AUTO(interner_free) struct interner names = {0};
    AUTO(buffer_free) struct buffer name = {0};
    for (size_t i = first, bytes = 0; i < end && bytes < 16 * (size_t)NAME_LIMIT; i++) {
        if (!symbols[i].sized || symbols[i].flaws & FLAW_LABEL)
            continue;
        if (shows_aliasing(&symbols[i]))
            return;
        name.len = 0;
        symbol_add_own_name(table, &symbols[i], &name);
        intern(&names, buffer_string(&name));
        bytes += name.len;
    }
    if (names.strings.len < 2)
        return;
    vec_sort(&names.strings, alphabetical);
    vec_for_each (other, &names.strings)
        if (strcmp(*other, known) != 0)
            buffer_printf(out, "%s\n", *other);
}
