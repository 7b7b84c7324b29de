#include "compat/oprofile/spelling.h"

#include "base/text.h"
#include "symbols/find/module_files.h"
#include "symbols/module_symbols.h"
#include "symbols/names/demangle.h"

#include <ctype.h>

static const char *const dropped_scopes[] = {"std::__cxx11::", "std::__1::", "std::"};
static const char *const default_arguments[] = {
    ", std::allocator<", ", std::char_traits<", ", std::less<",
    ", std::hash<",      ", std::equal_to<",    ", std::default_delete<",
};

static size_t prefix_length(const char *text, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_starts_with(text, prefixes[i]))
            return strlen(prefixes[i]);
    return 0;
}

/* `at` is just within a template's arguments. NULL unless these end, and are followed by the end of
 * an outer template's, or by another argument. */
static const char *skip_arguments(const char *at) {
    for (size_t depth = 1; *at; at++) {
        depth += (size_t)(*at == '<') - (size_t)(*at == '>');
        if (!depth)
            return text_starts_with(at, "> >") ? at + 2 : at[1] == ',' ? at + 1 : NULL;
    }
    return NULL;
}

/* Leaves out std:: and the standard library's default template arguments. */
static void add_smart(struct buffer *out, const char *name) {
    static const char string[] = "basic_string<char>";
    for (const char *at = name; *at;) {
        size_t argument = prefix_length(at, default_arguments, ARRAY_LEN(default_arguments));
        const char *after = argument ? skip_arguments(at + argument) : NULL;
        bool begins_word = at == name || !(isalnum((unsigned char)at[-1]) || strchr("_:", at[-1]));
        size_t scope =
            begins_word ? prefix_length(at, dropped_scopes, ARRAY_LEN(dropped_scopes)) : 0;
        if (after || scope) {
            at = after ? after : at + scope;
            continue;
        }
        buffer_add_byte(out, (uint8_t)*at++);
        size_t length = sizeof string - 1;
        if (out->len >= length && memcmp(out->items + out->len - length, string, length) == 0) {
            out->len -= length;
            buffer_add_text(out, "string");
        }
    }
}

static const struct symbol_table *table_of(struct speller *speller, uint32_t module) {
    bool added;
    struct symbol_table *table = dict_insert(&speller->tables, &added, KEY_NUMBERS(module));
    if (!added)
        return table;
    const struct module_files *files = module_symbols_files(binaries_open(
        &speller->binaries, speller->sessions->profile, module, &speller->sessions->search));
    if (files->symbols || files->binary)
        symbol_table_add(table, files->symbols ?: files->binary);
    symbol_table_sort(table);
    return table;
}

const char *speller_spell(struct speller *speller, uint32_t module, uint64_t address,
                          const char *name) {
    bool was_mangled =
        (strchr(name + !!*name, '(') || strstr(name, "::")) && !text_ends_with(name, "@plt");
    if (speller->demangling == DEMANGLE_NORMAL || !was_mangled ||
        speller->sessions->profile->modules.items[module].recorded->info.kind != MODULE_FILE)
        return name;
    if (speller->demangling == DEMANGLE_SMART) {
        AUTO(buffer_free) struct buffer text = {0};
        add_smart(&text, name);
        return arena_string(speller->arena, buffer_string(&text));
    }
    const struct symbol *symbol = symbol_table_find(table_of(speller, module), address);
    speller->failures += !symbol;
    if (!symbol)
        return name;
    size_t parent = name_cold_parent(symbol->name);
    return arena_copy(speller->arena, symbol->name, parent ? parent : strlen(symbol->name));
}

void speller_free(struct speller *speller) {
    for (struct symbol_table *table = NULL; (table = dict_next(&speller->tables, table));)
        symbol_table_free(table);
    dict_free(&speller->tables);
    binaries_free(&speller->binaries);
}
