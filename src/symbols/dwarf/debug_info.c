#include "symbols/dwarf/debug_info.h"

#include "base/file.h"
#include "base/text.h"
#include "symbols/dwarf/function.h"
#include "symbols/dwarf/range_index.h"
#include "symbols/elf/symbol_names.h"
#include "symbols/names/demangle.h"

#include <ctype.h>
#include <dwarf.h>

enum {
    EXTENT_ROW_LIMIT = 4096, /* of the line table, read to see which lines a function has */
};

struct debug_info {
    struct module_files *files;
    struct symbol_table *symbols;
    struct dwarf_file *main;
    VEC(struct dwarf_file *) dwarf_files;
    range_index units;
    struct map listed; /* the offsets of the units in `units` */
    bool all_listed;
    uint64_t furthest_expected; /* unit */
    const char *missing_split;

    struct function_body body;           /* of the last address */
    DICT(struct source_place) functions; /* by entry and address */
    DICT(const uint8_t *) checksums;     /* by path */
    struct arena arena;
};

static struct dwarf_file *dwarf_file_of(struct debug_info *info, const struct elf_file *elf,
                                        const char *suffix) {
    vec_for_each (file, &info->dwarf_files)
        if ((*file)->elf == elf)
            return *file;
    vec_push(&info->dwarf_files, dwarf_file_new(elf, suffix, (uint32_t)info->dwarf_files.len));
    return *vec_last(&info->dwarf_files);
}

static void read_aranges(struct debug_info *info) {
    struct section *section = info->main->sections[DEBUG_ARANGES];
    for (uint64_t next = 0; next < section->size;) {
        uint8_t offset_size;
        uint64_t start = next;
        struct cursor in = dwarf_contribution(section, start, &offset_size, &next);
        uint16_t version = cursor_u16(&in);
        uint64_t unit = cursor_uint(&in, offset_size);
        uint8_t size = cursor_u8(&in), segment_size = cursor_u8(&in);
        if (version != 2 || (size != 4 && size != 8) || segment_size || unit == MAP_NO_KEY)
            return;
        cursor_skip(&in, -(next - in.left - start) & (2U * size - 1));
        map_insert(&info->listed, unit, NULL);
        while (in.left) {
            uint64_t address = cursor_uint(&in, size), length = cursor_uint(&in, size);
            if (address > 1 && address + length > address)
                vec_push(&info->units, (struct owned_range){address, address + length, unit});
        }
    }
}

static void prepare_units(struct debug_info *info, uint64_t up_to) {
    struct section **sections = info->main->sections;
    struct section *companions[] = {sections[DEBUG_ABBREV], sections[DEBUG_LINE],
                                    sections[DEBUG_STR],    sections[DEBUG_RNGLISTS],
                                    sections[DEBUG_RANGES], NULL};
    section_prepare(sections[DEBUG_INFO], up_to, companions);
}

/* clang lists no units in .debug_aranges, and a program may mix compilers. */
static void list_other_units(struct debug_info *info) {
    info->all_listed = true;
    prepare_units(info, info->main->sections[DEBUG_INFO]->size);
    AUTO_VEC code_range_vec ranges = {0};
    uint64_t offset;
    for (size_t i = 0; dwarf_unit_start(info->main, i, &offset); i++) {
        struct dwarf_unit *unit =
            map_find(&info->listed, offset) ? NULL : dwarf_unit_at(info->main, offset, NULL);
        struct dwarf_entry root;
        if (!unit || !dwarf_entry_at((struct dwarf_ref){unit, unit->root}, &root))
            continue;
        ranges.len = 0;
        dwarf_add_ranges(&root, &ranges);
        range_index_add(&info->units, &ranges, offset);
    }
    range_index_sort(&info->units);
}

struct debug_info *debug_info_new(struct module_files *files, struct symbol_table *symbols) {
    struct debug_info *info = memory_new(1, sizeof *info);
    info->files = files;
    info->symbols = symbols;
    info->main = dwarf_file_of(info, files->dwarf, "");
    if (files->supplement)
        info->main->supplement = dwarf_file_of(info, files->supplement, "");
    read_aranges(info);
    range_index_sort(&info->units);
    return info;
}

void debug_info_free(struct debug_info *info) {
    if (!info)
        return;
    vec_for_each (file, &info->dwarf_files) {
        for (struct map_entry *entry = NULL; (entry = map_next(&(*file)->units, entry));) {
            struct dwarf_unit *unit = entry->pointer;
            dwarf_lines_free(unit ? unit->lines : NULL);
            unit_index_free(unit ? unit->index : NULL);
        }
        dwarf_file_free(*file);
    }
    vec_free(&info->dwarf_files);
    vec_free(&info->units);
    map_free(&info->listed);
    function_body_free(&info->body);
    dict_free(&info->functions);
    dict_free(&info->checksums);
    arena_free(&info->arena);
    free(info);
}

void debug_info_expect(struct debug_info *info, uint64_t address) {
    const struct owned_range *found = range_index_find(&info->units, address);
    if (found && found->owner > info->furthest_expected)
        info->furthest_expected = found->owner;
}

static struct dwarf_unit *unit_at(struct debug_info *info, uint64_t address) {
    const struct owned_range *found = range_index_find(&info->units, address);
    if (!found && !info->all_listed) {
        list_other_units(info);
        found = range_index_find(&info->units, address);
    }
    prepare_units(info, info->furthest_expected);
    return found ? dwarf_unit_at(info->main, found->owner, NULL) : NULL;
}

struct split_search {
    struct debug_info *info;
    struct dwarf_unit *skeleton;
};

static bool take_split_unit(void *context, const struct elf_file *file) {
    struct split_search *search = context;
    struct dwarf_unit *skeleton = search->skeleton;
    skeleton->split = dwarf_split_unit(dwarf_file_of(search->info, file, ".dwo"), skeleton);
    return skeleton->split;
}

/* The unit that has the entries of the functions. */
static struct dwarf_unit *full_unit(struct debug_info *info, struct dwarf_unit *unit) {
    if (unit->split_name && !unit->split_sought) {
        unit->split_sought = true;
        struct split_search search = {info, unit};
        if (!module_files_find_split(info->files, unit->folder, unit->split_name, take_split_unit,
                                     &search))
            info->missing_split = unit->split_name;
    }
    return unit->split ? unit->split : unit;
}

bool debug_info_unit(struct debug_info *info, size_t index, struct dwarf_unit **unit) {
    uint64_t offset;
    if (!dwarf_unit_start(info->main, index, &offset))
        return false;
    *unit = dwarf_unit_at(info->main, offset, NULL);
    *unit = *unit ? full_unit(info, *unit) : NULL;
    return true;
}

struct dwarf_ref debug_info_function(struct debug_info *info, uint64_t address) {
    struct dwarf_unit *unit = unit_at(info, address);
    return unit ? dwarf_function_at(full_unit(info, unit), address) : (struct dwarf_ref){0};
}

static struct file_line line_in(struct debug_info *info, const struct source_file *file,
                                uint32_t line) {
    if (file && file->md5)
        *dict_insert(&info->checksums, NULL, key_text(file->path)) = file->md5;
    return (struct file_line){file ? file->path : NULL, line};
}

const uint8_t *debug_info_md5(const struct debug_info *info, const char *path) {
    const uint8_t **md5 = dict_find(&info->checksums, key_text(path));
    return md5 ? *md5 : NULL;
}

/* One source file may be compiled twice with other macros, and two files may be given one path. So
 * what is private to a file of C or C++ belongs to its unit. A header's functions are meant to be
 * the same in all. */
static bool belongs_to_unit(const struct dwarf_function *function) {
    const char *extension = strrchr(path_base(function->file->path), '.');
    return !function->is_external && function->language != DW_LANG_Rust &&
           function->language != DW_LANG_Go && extension && tolower(extension[1]) != 'h' &&
           !text_ends_with(extension, ".tcc") && !text_ends_with(extension, ".ipp") &&
           !text_ends_with(extension, ".inl");
}

/* A function is known by its symbol if no other can have that, and else by where it was declared,
 * which its clones and inlined copies share. So do the instances of a generic function of Rust. */
static void identify(struct debug_info *info, const struct dwarf_function *function,
                     const char *linked, const struct symbol *symbol, struct source_place *place) {
    bool is_declared = function->file && function->line;
    if (linked && name_is_unique(linked) && !(is_declared && name_is_rust(linked))) {
        place->tag = name_tag(linked);
    } else if (is_declared) {
        const char *path = function->file->path;
        uint64_t hash = (hash_bytes(path, strlen(path), 0) >> 1) + hash_u64(function->line);
        if (belongs_to_unit(function)) {
            const struct dwarf_unit *unit = function->declaration.unit;
            hash = hash_u64(hash + (unit->skeleton ?: unit)->offset);
        }
        const char *whole = linked ? linked : function->name;
        bool is_cut = whole && strlen(place->function) == NAME_LIMIT;
        place->tag = function_tag(is_cut ? hash_bytes(whole, strlen(whole), hash) : hash);
    } else if (symbol) {
        symbol_identify(info->symbols, symbol, place);
    }
}

static void widen_extent(struct source_place *place, struct file_line at) {
    if (!at.file || !at.line ||
        (place->declared.file && strcmp(at.file, place->declared.file) != 0))
        return;
    if (!place->declared.file || at.line < place->declared.line)
        place->declared = at;
    if (at.line > place->last_line)
        place->last_line = at.line;
}

/* With -gline-tables-only, an inlined function has a bare name and no declaration. What tells
 * Cart::add from Till::add is then the lines that its code has in this call. */
static void find_extent(struct debug_info *info, struct dwarf_unit *unit,
                        const struct inlined_call *call, struct source_place *place) {
    const struct function_body *body = &info->body;
    size_t rows = 0;
    for (uint32_t i = 0; i < call->range_count; i++) {
        struct code_range range = body->ranges.items[call->first_range + i];
        const struct source_file *file;
        uint32_t line;
        for (uint64_t at = range.start;
             at < range.end && rows++ < EXTENT_ROW_LIMIT && dwarf_line_at(unit, at, &file, &line);
             at = dwarf_line_end(unit)) {
            const struct inlined_call *inner = function_body_call_at(body, call, at);
            if (inner)
                file = dwarf_source_file(body->function.unit, inner->call_file);
            widen_extent(place, line_in(info, file, inner ? inner->call_line : line));
        }
    }
}

/* A place in `call`, or without one in the function of the body, with no line yet. `unit` has the
 * line table. */
static struct source_place place_in(struct debug_info *info, struct dwarf_unit *unit,
                                    const struct inlined_call *call) {
    const struct function_body *body = &info->body;
    struct dwarf_ref ref = call ? call->function : body->function;
    if (!ref.unit)
        return (struct source_place){0};
    uint64_t entry = call               ? dwarf_copy_of(body->function.unit, ref)
                     : body->own_ranges ? body->ranges.items[0].start
                                        : 0;
    bool added;
    struct source_place *place =
        dict_insert(&info->functions, &added, KEY_NUMBERS(dwarf_ref_key(ref), entry));
    if (!added)
        return *place;
    struct dwarf_function function = dwarf_function_read(ref);
    const struct symbol *symbol = entry ? symbol_table_find(info->symbols, entry) : NULL;
    symbol = symbol && symbol->start == entry ? symbol : NULL;
    AUTO(buffer_free) struct buffer name = {0};
    const char *linked = dwarf_function_add_name(&function, info->symbols, symbol, &name);
    place->declared = line_in(info, function.file, function.line);
    if (!name.len)
        return *place;
    place->function = arena_copy(&info->arena, name.items, name.len);
    identify(info, &function, linked, symbol, place);
    const struct source_file *file;
    uint32_t line;
    if (call && !place->tag && !function.file)
        find_extent(info, unit, call, place);
    else if (function.language == DW_LANG_Mips_Assembler && !function.file &&
             dwarf_line_at(unit, entry, &file, &line))
        place->declared = line_in(info, file, line);
    return *place;
}

/* Adds places from the outermost inwards. False if it had to stop short of the innermost. */
static bool add_chain(struct debug_info *info, struct dwarf_unit *unit, uint64_t address,
                      struct location *location) {
    const struct function_body *body = &info->body;
    for (size_t i = 0; i < body->own_ranges; i++)
        vec_push(&location->ranges, body->ranges.items[i]);
    vec_push(&location->places, place_in(info, unit, NULL));
    for (const struct inlined_call *call = NULL;
         (call = function_body_call_at(body, call, address));) {
        vec_last(&location->places)->at =
            line_in(info, dwarf_source_file(body->function.unit, call->call_file), call->call_line);
        struct source_place place = place_in(info, unit, call);
        if (!place.function || location->places.len == INLINE_DEPTH_LIMIT)
            return false;
        vec_push(&location->places, place);
    }
    return true;
}

static void reverse_places(struct location *location) {
    for (size_t low = 0, high = location->places.len - 1; low < high; low++, high--) {
        struct source_place place = location->places.items[low];
        location->places.items[low] = location->places.items[high];
        location->places.items[high] = place;
    }
}

void debug_info_locate(struct debug_info *info, uint64_t address, struct location *location) {
    struct dwarf_unit *unit = unit_at(info, address);
    if (!unit)
        return;
    struct dwarf_ref function = dwarf_function_at(full_unit(info, unit), address);
    bool is_innermost = true;
    if (function.unit) {
        if (function.unit != info->body.function.unit ||
            function.offset != info->body.function.offset)
            function_body_read(&info->body, function);
        is_innermost = add_chain(info, unit, address, location);
        reverse_places(location);
    } else {
        vec_push(&location->places, (struct source_place){0});
    }
    const struct source_file *file;
    uint32_t line;
    if (is_innermost && dwarf_line_at(unit, address, &file, &line))
        location->places.items[0].at = line_in(info, file, line);
}

char *debug_info_problem(const struct debug_info *info) {
    vec_for_each (file, &info->dwarf_files) {
        const struct elf_file *elf = (*file)->elf;
        const char *section = elf_file_damaged_section(elf);
        if (section)
            return string_format("section %s of %s cannot be decompressed", section, elf->path);
        if ((*file)->damaged)
            return string_format("the debug information in %s is damaged", elf->path);
    }
    if (info->main->lacks_supplement)
        return string_format(
            "inlined functions are missing: %s, which dwz split off, was not found",
            info->files->supplement_name);
    if (info->missing_split)
        return string_format("inlined functions are missing: no matching %s or .dwp file was found",
                             info->missing_split);
    return NULL;
}
