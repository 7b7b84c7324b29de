#include "symbols/elf/symbol_table.h"

#include "base/dict.h"
#include "base/text.h"
#include "symbols/names/demangle.h"
#include "symbols/pe/pe_symbols.h"

enum {
    /* How many symbols are looked at for one address: its aliases, and labels within it. */
    NEIGHBOUR_LIMIT = 4096,
    OLD_VERSION = 0x8000,
};

static bool is_arm(const struct elf_file *file) {
    return file->machine == EM_ARM || file->machine == EM_AARCH64;
}

static void add_mark(struct symbol_table *table, uint64_t address, char letter) {
    enum code_kind kind = letter == 't' ? CODE_THUMB : letter == 'd' ? CODE_DATA : CODE_PLAIN;
    vec_push(&table->marks, (struct mapping_symbol){address, kind});
}

/* The section of a symbol that names code, or NULL. */
static const GElf_Shdr *code_section(const struct elf_file *file, const GElf_Sym *entry,
                                     const char *name) {
    unsigned type = GELF_ST_TYPE(entry->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE && type != STT_OBJECT) ||
        entry->st_shndx >= file->sections.len || entry->st_shndx >= SHN_LORESERVE)
        return NULL;
    const GElf_Shdr *section = &file->sections.items[entry->st_shndx].header;
    bool inside = entry->st_value - section->sh_addr < section->sh_size;
    if (!inside || !(section->sh_flags & SHF_EXECINSTR))
        return NULL;
    /* GHC marks the code of its runtime and of constructors as data. */
    return type != STT_OBJECT || text_ends_with(name, "_info") ? section : NULL;
}

static void add_symbol(struct symbol_table *table, const struct elf_file *file,
                       const GElf_Sym *entry, const char *name, bool old_version) {
    const GElf_Shdr *section = code_section(file, entry, name);
    if (!section)
        return;
    bool label = GELF_ST_TYPE(entry->st_info) == STT_NOTYPE;
    if (label && name[0] == '$' && is_arm(file)) {
        add_mark(table, entry->st_value, name[1]);
        return;
    }
    unsigned binding = GELF_ST_BIND(entry->st_info);
    /* Local labels that an assembler or a compiler plugin left behind. */
    if (label && !entry->st_size && (name[0] == '.' || name[0] == '\0'))
        return;
    bool thumb = file->machine == EM_ARM && !label && (entry->st_value & 1);
    uint64_t start = entry->st_value - thumb;
    /* Linkers make hidden symbols local too. */
    bool is_static = binding == STB_LOCAL && GELF_ST_VISIBILITY(entry->st_other) == STV_DEFAULT;
    bool chooses = GELF_ST_TYPE(entry->st_info) == STT_GNU_IFUNC;
    vec_push(
        &table->symbols,
        (struct symbol){
            .start = start,
            .end = entry->st_size ? start + entry->st_size : section->sh_addr + section->sh_size,
            .name = name,
            .source = is_static ? (uint32_t)table->sources.len : 0,
            .flaws = (uint8_t)((binding == STB_WEAK ? FLAW_WEAK : 0) |
                               (binding == STB_LOCAL ? FLAW_LOCAL : 0) |
                               (old_version ? FLAW_OLD_VERSION : 0) | (label ? FLAW_LABEL : 0) |
                               (chooses ? FLAW_CHOOSER : 0)),
            .sized = entry->st_size != 0,
            .thumb = thumb,
        });
}

static bool add_section(struct symbol_table *table, const struct elf_file *file,
                        const struct elf_section *section, struct span versions) {
    if (section->header.sh_link >= file->sections.len ||
        section->content.compression != COMPRESSION_NONE)
        return false;
    struct span names = section_bytes(&file->sections.items[section->header.sh_link].content);
    size_t index = (size_t)(section - file->sections.items);
    Elf_Data *data = elf_getdata(elf_getscn(file->elf, index), NULL);
    if (!data || !names.size || names.data[names.size - 1] != '\0')
        return false;
    vec_push(&table->string_tables, names);
    bool intact = true;
    struct cursor version = cursor_of(versions);
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(data, i, &entry); i++) {
        bool old_version = cursor_u16(&version) & OLD_VERSION;
        if (entry.st_name >= names.size)
            intact = false;
        else if (GELF_ST_TYPE(entry.st_info) == STT_FILE)
            vec_push(&table->sources, (const char *)names.data + entry.st_name);
        else if (entry.st_name)
            add_symbol(table, file, &entry, (const char *)names.data + entry.st_name, old_version);
    }
    return intact;
}

void symbol_table_add(struct symbol_table *table, const struct elf_file *file) {
    if (!file->elf) {
        pe_symbols_add(table, file);
        return;
    }
    const struct elf_section *all = elf_file_section_of_type(file, SHT_SYMTAB);
    if (all) {
        size_t before = table->symbols.len;
        bool intact = add_section(table, file, all, (struct span){0});
        table->complete |= table->symbols.len > before;
        table->damaged |= !intact;
        if (intact)
            return;
    }
    const struct elf_section *exported = elf_file_section_of_type(file, SHT_DYNSYM);
    if (exported &&
        !add_section(table, file, exported, elf_file_section_bytes(file, ".gnu.version")))
        table->damaged = true;
}

/* A radix sort: qsort would take longer than all the rest of naming a large program. */
static void sort_by_start(struct symbol *symbols, size_t count) {
    enum {
        BITS = 11,
        MASK = (1 << BITS) - 1
    };
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= symbols[i].start ^ symbols[0].start;
    AUTO_FREE struct symbol *spare = memory_new(count, sizeof *spare);
    struct symbol *from = symbols, *to = spare;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += BITS) {
        size_t next[MASK + 2] = {0};
        for (size_t i = 0; i < count; i++)
            next[(from[i].start >> shift & MASK) + 1]++;
        for (size_t digit = 1; digit <= MASK; digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[next[from[i].start >> shift & MASK]++] = from[i];
        struct symbol *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != symbols)
        memcpy(symbols, from, count * sizeof *symbols);
}

static int compare_marks(const void *a, const void *b) {
    return COMPARE(((const struct mapping_symbol *)a)->address,
                   ((const struct mapping_symbol *)b)->address);
}

/* NASM and yasm call the label `.loop` of the function `blend` `blend.loop`. */
static bool is_label_of(const struct symbol *label, const struct symbol *function) {
    size_t length = strlen(function->name);
    return strncmp(label->name, function->name, length) == 0 && label->name[length] == '.' &&
           (label->flaws & FLAW_LABEL || !function->sized);
}

static void drop_inner_labels(struct symbol_table *table) {
    enum {
        ALIASES_TRIED = 8
    };
    struct symbol *symbols = table->symbols.items;
    size_t kept = 0;
    vec_for_each (symbol, &table->symbols) {
        bool is_inner = false;
        for (size_t back = 1; !symbol->sized && back <= kept && back <= ALIASES_TRIED &&
                              symbols[kept - back].start == symbols[kept - 1].start;
             back++)
            is_inner |= is_label_of(symbol, &symbols[kept - back]);
        if (!is_inner)
            symbols[kept++] = *symbol;
    }
    table->symbols.len = kept;
}

void symbol_table_sort(struct symbol_table *table) {
    struct symbol *symbols = table->symbols.items;
    sort_by_start(symbols, table->symbols.len);
    drop_inner_labels(table);
    vec_sort(&table->marks, compare_marks);
    uint64_t next_start = UINT64_MAX, reach = 0;
    for (size_t i = table->symbols.len; i-- > 0;) {
        if (i + 1 < table->symbols.len && symbols[i + 1].start > symbols[i].start)
            next_start = symbols[i + 1].start;
        if (!symbols[i].sized && symbols[i].end > next_start)
            symbols[i].end = next_start;
    }
    vec_for_each (symbol, &table->symbols)
        symbol->reach = reach = symbol->end > reach ? symbol->end : reach;
}

void symbol_table_free(struct symbol_table *table) {
    vec_free(&table->symbols);
    vec_free(&table->marks);
    vec_free(&table->cold_parts);
    vec_free(&table->sources);
    vec_free(&table->string_tables);
    arena_free(&table->names);
}

/* Lower is better: the name that a programmer calls, such as `malloc` before `__libc_malloc`. */
static uint64_t alias_rank(const struct symbol *symbol) {
    const char *version = strchr(symbol->name, '@');
    bool old = (symbol->flaws & FLAW_OLD_VERSION) || (version && version[1] != '@');
    uint64_t underscores = name_is_mangled(symbol->name) ? 0 : strspn(symbol->name, "_") & 0xff;
    if (text_starts_with(symbol->name, "__GI_")) /* how glibc calls itself */
        underscores = 0xff;
    return (uint64_t)(symbol->flaws & FLAW_LABEL ? 1 : 0) << 50 | (uint64_t)old << 49 |
           underscores << 41 | (uint64_t)(symbol->flaws & FLAW_LOCAL ? 1 : 0) << 40 |
           (uint64_t)(uint32_t)strcspn(symbol->name, "@") << 1 | (symbol->flaws & FLAW_WEAK);
}

static bool is_better(const struct symbol *symbol, const struct symbol *best) {
    if (symbol->sized != best->sized)
        return symbol->sized;
    if (symbol->start != best->start)
        return symbol->start > best->start;
    uint64_t rank = alias_rank(symbol), best_rank = alias_rank(best);
    return rank != best_rank ? rank < best_rank : strcmp(symbol->name, best->name) < 0;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address) {
    const struct symbol *best = NULL;
    size_t at = vec_upper_bound(&table->symbols, start, address);
    for (size_t seen = 0; at-- > 0 && seen < NEIGHBOUR_LIMIT; seen++) {
        const struct symbol *symbol = &table->symbols.items[at];
        if (symbol->reach <= address || (best && best->sized && symbol->start < best->start))
            break;
        if (address < symbol->end && (!best || is_better(symbol, best)))
            best = symbol;
    }
    /* An alias without a size says no more than the symbol with one. */
    if (best && !best->sized) {
        const struct symbol *sized =
            best->start < address ? symbol_table_find(table, best->start) : NULL;
        if (sized && sized->sized && sized->start == best->start)
            return NULL;
    }
    return best;
}

const struct symbol *symbol_table_find_chooser(const struct symbol_table *table, uint64_t address) {
    const struct symbol *best = NULL;
    size_t at = vec_upper_bound(&table->symbols, start, address);
    for (size_t seen = 0; at-- > 0 && seen < NEIGHBOUR_LIMIT; seen++) {
        const struct symbol *symbol = &table->symbols.items[at];
        if (symbol->start != address)
            break;
        if (symbol->flaws & FLAW_CHOOSER && (!best || is_better(symbol, best)))
            best = symbol;
    }
    return best ? best : symbol_table_find(table, address);
}

const struct symbol *symbol_table_find_name(const struct symbol_table *table, const char *name) {
    const struct symbol *found = NULL;
    vec_for_each (symbol, &table->symbols)
        if (strcmp(symbol->name, name) == 0) {
            if (found && found->start != symbol->start)
                return NULL;
            found = symbol;
        }
    return found;
}

#define NAME_KEY(name, length, source) key_bytes(name, length), KEY_NUMBERS(source)

/* A cold part's parent has its name, and is local to the same source file or else global. */
static void link_cold_parts(struct symbol_table *table) {
    table->cold_parts_linked = true;
    AUTO(dict_free) DICT(const struct symbol *) by_name = {0};
    vec_for_each (symbol, &table->symbols) {
        size_t length = name_cold_parent(symbol->name);
        if (!length)
            continue;
        vec_push(&table->cold_parts, (struct cold_part){.part = symbol});
        dict_insert(&by_name, NULL, NAME_KEY(symbol->name, length, symbol->source));
        dict_insert(&by_name, NULL, NAME_KEY(symbol->name, length, 0));
    }
    if (!by_name.len)
        return;
    vec_for_each (symbol, &table->symbols) {
        size_t length = strlen(symbol->name);
        const struct symbol **entry =
            dict_find(&by_name, NAME_KEY(symbol->name, length, symbol->source));
        if (entry)
            *entry = symbol;
        /* Linkers make hidden symbols local, and list them after all the source files. */
        entry = symbol->source ? dict_find(&by_name, NAME_KEY(symbol->name, length, 0)) : NULL;
        if (entry && !*entry && symbol->source == table->sources.len)
            *entry = symbol;
    }
    vec_for_each (cold, &table->cold_parts) {
        const char *name = cold->part->name;
        size_t length = name_cold_parent(name);
        const struct symbol *parent =
            *dict_find(&by_name, NAME_KEY(name, length, cold->part->source));
        parent = parent ? parent : *dict_find(&by_name, NAME_KEY(name, length, 0));
        cold->parent = parent ? symbol_table_find(table, parent->start) : NULL;
    }
}

const struct symbol *symbol_table_parent(struct symbol_table *table, const struct symbol *symbol) {
    if (!name_cold_parent(symbol->name))
        return symbol;
    if (!table->cold_parts_linked)
        link_cold_parts(table);
    size_t after = vec_upper_bound(&table->cold_parts, part, symbol);
    const struct symbol *parent = after ? table->cold_parts.items[after - 1].parent : NULL;
    return parent ? parent : symbol;
}

void symbol_table_add_cold_parts(struct symbol_table *table, const struct symbol *parent,
                                 code_range_vec *ranges) {
    if (!table->cold_parts_linked)
        link_cold_parts(table);
    vec_for_each (cold, &table->cold_parts)
        if (cold->parent == parent &&
            !(ranges->len && vec_last(ranges)->start == cold->part->start))
            vec_push(ranges, (struct code_range){cold->part->start, cold->part->end});
}

enum code_kind symbol_table_code_kind(const struct symbol_table *table, uint64_t address,
                                      uint64_t *until) {
    size_t after = vec_upper_bound(&table->marks, address, address);
    *until = after < table->marks.len ? table->marks.items[after].address : UINT64_MAX;
    if (after)
        return table->marks.items[after - 1].kind;
    const struct symbol *symbol = symbol_table_find(table, address);
    if (symbol && symbol->end < *until)
        *until = symbol->end;
    return symbol && symbol->thumb ? CODE_THUMB : CODE_PLAIN;
}
