#include "symbols/data/data_names.h"

#include "base/text.h"
#include "symbols/data/block_type.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/dwarf/types.h"
#include "symbols/dwarf/variables.h"
#include "symbols/names/demangle.h"

#include <dwarf.h>

struct data_symbol {
    uint64_t address, size;
    const char *name, *demangled;
};

struct common_block {
    const char *name;                /* NULL for the blank one */
    VEC(struct data_symbol) members; /* by address */
};

struct data_names {
    struct module_symbols *symbols;
    VEC(struct data_symbol) variables; /* by address; the best of aliases comes last */
    struct map types;                  /* struct dwarf_ref, by a variable's address */
    VEC(struct common_block) commons;
    struct map common_numbers; /* by address */
    bool has_types;
    struct arena arena;
};

static void add_variables(struct data_names *names, const struct elf_file *file, uint32_t type) {
    const struct elf_section *table = file ? elf_file_section_of_type(file, type) : NULL;
    if (!table || table->header.sh_link >= file->sections.len ||
        table->content.compression != COMPRESSION_NONE)
        return;
    struct section *strings = &file->sections.items[table->header.sh_link].content;
    Elf_Data *data =
        elf_getdata(elf_getscn(file->elf, (size_t)(table - file->sections.items)), NULL);
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        if (GELF_ST_TYPE(entry.st_info) != STT_OBJECT || !entry.st_size ||
            entry.st_shndx == SHN_UNDEF || entry.st_shndx >= SHN_LORESERVE)
            continue;
        const char *name = section_string(strings, entry.st_name);
        if (name && *name)
            vec_push(&names->variables, (struct data_symbol){entry.st_value, entry.st_size, name});
    }
}

static int compare_variables(const void *a, const void *b) {
    const struct data_symbol *first = a, *second = b;
    return COMPARE(first->address, second->address)
               ?: COMPARE(first->size, second->size)
                      ?: COMPARE(second->name[0] == '_', first->name[0] == '_')
                             ?: strncmp(second->name, first->name, 256);
}

struct data_names *data_names_open(struct module_symbols *symbols) {
    struct data_names *names = memory_new(1, sizeof *names);
    const struct module_files *files = module_symbols_files(symbols);
    names->symbols = symbols;
    add_variables(names, files->symbols, SHT_SYMTAB);
    if (!names->variables.len)
        add_variables(names, files->binary, SHT_DYNSYM);
    vec_sort(&names->variables, compare_variables);
    return names;
}

static void common_block_free(struct common_block *block) {
    vec_free(&block->members);
}

void data_names_close(struct data_names *names) {
    if (!names)
        return;
    vec_free(&names->variables);
    map_free(&names->types);
    vec_for_each (block, &names->commons)
        common_block_free(block);
    vec_free(&names->commons);
    map_free(&names->common_numbers);
    arena_free(&names->arena);
    free(names);
}

/* Compilers tell static variables apart as table.0, table.lto_priv.0 or table.llvm.123. */
static size_t length_without_number(const char *name) {
    size_t length = strcspn(name, ".");
    const char *rest = name + length;
    rest += text_starts_with(rest, ".lto_priv.") ? strlen(".lto_priv")
            : text_starts_with(rest, ".llvm.")   ? strlen(".llvm")
                                                 : 0;
    bool is_number = length && *rest && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")];
    return is_number ? length : strlen(name);
}

/* The number stays if another variable has the same name. */
static char *source_name(const struct data_names *names, const struct data_symbol *symbol) {
    size_t length = length_without_number(symbol->name);
    for (size_t i = 0; symbol->name[length] && i < names->variables.len; i++) {
        const struct data_symbol *other = &names->variables.items[i];
        if (other->address != symbol->address && strncmp(other->name, symbol->name, length) == 0 &&
            length_without_number(other->name) == length)
            return string_copy(symbol->name);
    }
    return string_format("%.*s", (int)length, symbol->name);
}

static bool are_same_members(const struct common_block *a, const struct common_block *b) {
    for (size_t i = 0; i < a->members.len && i < b->members.len; i++)
        if (a->members.items[i].address != b->members.items[i].address)
            return false;
    return a->members.len == b->members.len;
}

/* Each procedure declares a common block anew. If they divide it differently, it has no members. */
static void index_common_block(struct data_names *names, const struct dwarf_entry *declaration) {
    const char *name = dwarf_string(declaration, FIELD_NAME);
    bool is_blank = !name || strcmp(name, "__BLNK__") == 0;
    AUTO(common_block_free) struct common_block block = {0};
    struct dwarf_walk walk = dwarf_walk_from(declaration->self);
    struct dwarf_entry entry;
    walk.reads_all = true;
    dwarf_walk_next(&walk, &entry);
    while (dwarf_walk_next(&walk, &entry) && entry.tag == DW_TAG_variable) {
        uint64_t address = dwarf_variable_address(&entry);
        const char *member = dwarf_string(&entry, FIELD_NAME);
        if (!member || !address || address == MAP_NO_KEY)
            return;
        vec_push(&block.members, (struct data_symbol){.address = address, .name = member});
    }
    if (!block.members.len)
        return;
    vec_sort(&block.members, compare_variables);
    bool is_new;
    struct map_entry *known =
        map_insert(&names->common_numbers, block.members.items->address, &is_new);
    if (is_new) {
        known->value = names->commons.len;
        block.name = is_blank ? NULL : name;
        vec_push(&names->commons, block);
        block = (struct common_block){0};
    } else if (!are_same_members(&names->commons.items[known->value], &block)) {
        names->commons.items[known->value].members.len = 0;
    }
}

static void index_unit(struct data_names *names, struct dwarf_unit *unit) {
    struct dwarf_walk walk = dwarf_walk_from((struct dwarf_ref){unit, unit->root});
    walk.reads_all = true;
    for (struct dwarf_entry entry; dwarf_walk_next(&walk, &entry);) {
        if (entry.tag == DW_TAG_common_block && entry.has_children)
            index_common_block(names, &entry);
        uint64_t address = entry.tag == DW_TAG_variable ? dwarf_variable_address(&entry) : 0;
        if (!address || address == MAP_NO_KEY)
            continue;
        struct dwarf_ref *type = arena_new(&names->arena, sizeof *type);
        *type = dwarf_type_of(&entry);
        map_insert(&names->types, address, NULL)->pointer = type;
    }
}

static void index_units(struct data_names *names) {
    struct debug_info *info = names->has_types ? NULL : module_symbols_debug_info(names->symbols);
    struct dwarf_unit *unit;
    for (size_t i = 0; info && debug_info_unit(info, i, &unit); i++)
        if (unit)
            index_unit(names, unit);
    names->has_types = true;
}

/* If `whole` is a Fortran common block, its member at `address`, which lasts up to the next. */
static struct data_symbol *narrowed(struct data_names *names, struct data_symbol *whole,
                                    uint64_t address) {
    if (!text_ends_with(whole->name, "_") || whole->address == MAP_NO_KEY)
        return whole;
    index_units(names);
    const struct map_entry *known = map_find(&names->common_numbers, whole->address);
    const struct common_block *block = known ? &names->commons.items[known->value] : NULL;
    size_t after = block ? vec_upper_bound(&block->members, address, address) : 0;
    if (!after)
        return whole;
    struct data_symbol *member = &block->members.items[after - 1];
    if (!member->demangled) {
        AUTO_FREE char *name = string_format("%.256s%s%.256s", block->name ?: "",
                                             block->name ? "::" : "", member->name);
        member->demangled = arena_string(&names->arena, name);
    }
    uint64_t end = after < block->members.len ? member[1].address : whole->address + whole->size;
    member->size = end - member->address;
    return member;
}

bool data_names_variable(struct data_names *names, uint64_t address,
                         struct data_variable *variable) {
    size_t after = vec_upper_bound(&names->variables, address, address);
    struct data_symbol *symbol = after ? &names->variables.items[after - 1] : NULL;
    if (!symbol || address - symbol->address >= symbol->size)
        return false;
    symbol = narrowed(names, symbol, address);
    if (!symbol->demangled) {
        AUTO(buffer_free) struct buffer name = {0};
        AUTO_FREE char *plain = source_name(names, symbol);
        name_add_demangled(&name, plain);
        symbol->demangled = arena_string(&names->arena, buffer_string(&name));
    }
    *variable = (struct data_variable){symbol->demangled, symbol->address, symbol->size};
    return true;
}

static struct dwarf_ref type_of(struct data_names *names, const struct data_variable *variable) {
    index_units(names);
    const struct dwarf_ref *ref = map_pointer(&names->types, variable->address);
    return ref ? *ref : (struct dwarf_ref){0};
}

bool data_names_variable_type(struct data_names *names, const struct data_variable *variable,
                              struct data_type *type) {
    return dwarf_type_describe(type_of(names, variable), &names->arena, type) &&
           type->size == variable->size;
}

static int compare_fields(const void *a, const void *b) {
    const struct data_field *first = a, *second = b;
    return COMPARE(first->offset, second->offset) ?: strcmp(first->path, second->path);
}

/* Bit-fields that share a byte cannot be told apart, so they become one field: "a|b". */
static void join_overlapping(struct data_names *names, data_field_vec *fields) {
    size_t count = 0;
    vec_for_each (field, fields) {
        struct data_field *last = count ? &fields->items[count - 1] : NULL;
        if (!last || field->offset >= last->offset + last->size) {
            fields->items[count++] = *field;
            continue;
        }
        AUTO_FREE char *both = string_format("%.1024s|%s", last->path, field->path);
        last->path = arena_string(&names->arena, both);
        if (field->offset + field->size > last->offset + last->size)
            last->size = field->offset + field->size - last->offset;
    }
    fields->len = count;
}

void data_names_fields(struct data_names *names, const struct data_type *type, uint64_t offset,
                       uint64_t size, data_field_vec *fields) {
    fields->len = 0;
    dwarf_type_fields((struct dwarf_ref){type->unit, type->entry}, offset, offset + size,
                      &names->arena, fields);
    vec_sort(fields, compare_fields);
    join_overlapping(names, fields);
}

static bool pointee_in(struct data_names *names, uint64_t address, uint32_t registers,
                       struct data_type *type) {
    struct debug_info *info = module_symbols_debug_info(names->symbols);
    struct dwarf_ref function = info ? debug_info_function(info, address) : (struct dwarf_ref){0};
    return function.unit && dwarf_type_describe(dwarf_pointee_in(function, address,
                                                                 (struct value_places){registers}),
                                                &names->arena, type);
}

/* An index that steps by less than the type could be within it or across an array of it. */
bool data_names_touch(struct data_names *names, const struct data_operand *operand,
                      struct data_touch *touch) {
    *touch = (struct data_touch){.offset = (uint64_t)operand->displacement};
    return operand->base >= 0 && operand->base < 32 &&
           pointee_in(names, operand->instruction, 1U << operand->base, &touch->type) &&
           touch->offset < touch->type.size &&
           (operand->index == DATA_NO_REGISTER || operand->scale % touch->type.size == 0);
}

bool data_names_allocated_type(struct data_names *names, uint64_t return_address,
                               struct data_type *type) {
    return block_type_at(names->symbols, return_address, &names->arena, type);
}

const char *data_names_allocated_array(struct data_names *names, uint64_t return_address) {
    AUTO(buffer_free) struct buffer name = {0};
    struct data_variable variable;
    uint64_t descriptor = block_array_at(names->symbols, return_address, &name);
    if (descriptor && data_names_variable(names, descriptor, &variable))
        dwarf_add_array_name(variable.name, type_of(names, &variable),
                             descriptor - variable.address, &name);
    return name.len ? arena_string(&names->arena, buffer_string(&name)) : NULL;
}

bool data_names_returns_raw_memory(struct data_names *names, uint64_t address) {
    const char *name = module_symbols_name_at(names->symbols, address, NULL);
    if (name && text_starts_with(name, "operator new")) /* which seldom has DWARF */
        return true;
    struct debug_info *info = module_symbols_debug_info(names->symbols);
    return info && function_returns_raw_memory(debug_info_function(info, address));
}
