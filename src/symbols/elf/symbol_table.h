/* The function symbols of one module, from one or more files. */
#pragma once

#include "base/map.h"
#include "symbols/dwarf/code_range.h"
#include "symbols/elf/elf_file.h"

/* What makes a symbol a worse name than another at its address. */
enum symbol_flaw {
    FLAW_WEAK = 1 << 0,
    FLAW_LOCAL = 1 << 1,
    FLAW_OLD_VERSION = 1 << 2,
    FLAW_LABEL = 1 << 3,   /* it is not marked as a function */
    FLAW_CHOOSER = 1 << 4, /* an ifunc: its code only picks the function of that name */
};

struct symbol {
    uint64_t start, end;
    uint64_t reach;   /* the highest end of this symbol and those before it */
    const char *name; /* as in the file */
    uint32_t source;  /* 1 + its index in the table's `sources`; 0 if global or not known */
    uint8_t flaws;
    bool sized; /* if not, `end` is where the next symbol or section begins */
    bool thumb;
};

struct mapping_symbol {
    uint64_t address;
    enum code_kind kind;
};

struct cold_part {
    const struct symbol *part, *parent;
};

/* `{0}` is an empty table. The files must outlive it. */
struct symbol_table {
    VEC(struct symbol) symbols;       /* by start */
    VEC(struct mapping_symbol) marks; /* ARM's mapping symbols, by address */
    VEC(struct cold_part) cold_parts;
    bool cold_parts_linked;
    string_vec sources; /* the names of the source files, which may repeat */
    VEC(struct span) string_tables;
    struct arena names;                    /* those that have no terminator in their file */
    uint8_t markers_sought, markers_found; /* in those, a bit for each language: symbol_names.c */
    bool complete;                         /* it has more than the exported symbols */
    bool damaged;
};

/* It may start a function of assembly, or be a place within one. */
static inline bool symbol_is_local_label(const struct symbol *symbol) {
    return !symbol->sized && symbol->flaws & FLAW_LOCAL && symbol->flaws & FLAW_LABEL;
}

/* Adds .symtab, or else .dynsym. Call symbol_table_sort after the last. */
void symbol_table_add(struct symbol_table *table, const struct elf_file *file);
void symbol_table_sort(struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);

/* The best alias of the innermost symbol that holds `address`, or NULL. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
/* The ifunc whose code starts at `address`, or else as symbol_table_find. */
const struct symbol *symbol_table_find_chooser(const struct symbol_table *table, uint64_t address);
/* NULL unless exactly one address has that name. Searches the whole table. */
const struct symbol *symbol_table_find_name(const struct symbol_table *table, const char *name);
/* The function that a cold part was split from; for any other symbol, that symbol. */
const struct symbol *symbol_table_parent(struct symbol_table *table, const struct symbol *symbol);
void symbol_table_add_cold_parts(struct symbol_table *table, const struct symbol *parent,
                                 code_range_vec *ranges);
enum code_kind symbol_table_code_kind(const struct symbol_table *table, uint64_t address,
                                      uint64_t *until);
