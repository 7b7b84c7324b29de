#include "symbols/module_symbols.h"

#include "base/file.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/elf/function_bounds.h"
#include "symbols/elf/go_names.h"
#include "symbols/elf/ifunc_targets.h"
#include "symbols/elf/plt.h"
#include "symbols/elf/symbol_names.h"
#include "symbols/names/demangle.h"
#include "symbols/names/names_builder.h"
#include "symbols/pe/pe_symbols.h"
#include "symbols/recorded_symbols.h"

#include <inttypes.h>

enum {
    SLIDE_TRIES = 16
};

struct module_symbols {
    const struct recorded_module *module;
    struct module_files files;
    struct image *image; /* of the binary, or NULL */
    struct symbol_table table;
    struct plt plt;
    struct function_bounds bounds;
    struct debug_info *debug_info; /* or NULL */
    struct go_table go;
    bool is_go;
    bool has_slide;
    uint64_t slide; /* how far the running kernel was from the addresses in vmlinux */

    struct location location; /* of the last address */
    struct map demangled;     /* by the address of the name */
    struct map symbol_places; /* struct source_place, by the address of the struct symbol */
    struct map ifunc_targets; /* see ifunc_targets.h; filled when first needed */
    bool has_ifunc_targets;
    uint64_t folded_start; /* of the function that was last named */
    struct buffer folded_names;
    struct arena arena;
};

static void read_symbol_tables(struct module_symbols *symbols) {
    const struct module_files *files = &symbols->files;
    if (files->symbols)
        symbol_table_add(&symbols->table, files->symbols);
    if (files->mini)
        symbol_table_add(&symbols->table, files->mini);
    if (files->binary &&
        (!files->symbols || (symbols->table.damaged && files->symbols != files->binary)))
        symbol_table_add(&symbols->table, files->binary);
    symbol_table_sort(&symbols->table);
}

static void find_slide(struct module_symbols *symbols) {
    int tries = 0;
    vec_for_each (recorded, &symbols->module->symbols) {
        const struct symbol *symbol =
            *recorded->owner ? NULL : symbol_table_find_name(&symbols->table, recorded->name);
        symbols->has_slide = symbol;
        symbols->slide = symbol ? recorded->offset - symbol->start : 0;
        if (symbol || (!*recorded->owner && ++tries == SLIDE_TRIES))
            return;
    }
}

struct module_symbols *module_symbols_open(const struct recorded_module *module,
                                           const struct resolve_options *options,
                                           struct debug_server *server) {
    struct module_symbols *symbols = memory_new(1, sizeof *symbols);
    symbols->module = module;
    module_files_find(&symbols->files, module, options, server);
    const struct elf_file *binary = symbols->files.binary;
    if (binary) {
        struct error *error = image_open(binary->bytes, &symbols->image);
        symbols->image = error ? NULL : symbols->image;
        error_free(error);
        symbols->is_go = symbols->image && go_table_open(&symbols->go, symbols->image);
    }
    read_symbol_tables(symbols);
    if (module->info.kind == MODULE_KERNEL)
        find_slide(symbols);
    return symbols;
}

void module_symbols_close(struct module_symbols *symbols) {
    if (!symbols)
        return;
    debug_info_free(symbols->debug_info);
    symbol_table_free(&symbols->table);
    plt_free(&symbols->plt);
    function_bounds_free(&symbols->bounds);
    if (symbols->image)
        image_close(symbols->image);
    module_files_close(&symbols->files);
    location_free(&symbols->location);
    map_free(&symbols->demangled);
    map_free(&symbols->symbol_places);
    map_free(&symbols->ifunc_targets);
    buffer_free(&symbols->folded_names);
    arena_free(&symbols->arena);
    free(symbols);
}

const struct module_files *module_symbols_files(const struct module_symbols *symbols) {
    return &symbols->files;
}

struct debug_info *module_symbols_debug_info(struct module_symbols *symbols) {
    if (!symbols->debug_info && symbols->files.dwarf)
        symbols->debug_info = debug_info_new(&symbols->files, &symbols->table);
    return symbols->debug_info;
}

static const segment_vec *segments_of(const struct module_symbols *symbols) {
    const segment_vec *recorded = &symbols->module->info.segments;
    return !recorded->len && symbols->image ? image_segments(symbols->image) : recorded;
}

bool module_symbols_address(const struct module_symbols *symbols, uint64_t offset,
                            uint64_t *address) {
    if (symbols->module->info.kind != MODULE_KERNEL)
        return segments_address(segments_of(symbols), offset, address);
    *address = offset - symbols->slide;
    return symbols->has_slide && symbol_table_find(&symbols->table, *address);
}

bool module_symbols_offset(const struct module_symbols *symbols, uint64_t address,
                           uint64_t *offset) {
    if (symbols->module->info.kind != MODULE_KERNEL)
        return segments_offset(segments_of(symbols), address, offset);
    *offset = address + symbols->slide;
    return symbols->has_slide;
}

struct span module_symbols_binary(const struct module_symbols *symbols) {
    return symbols->files.binary ? symbols->files.binary->bytes : (struct span){0};
}

struct span module_symbols_code(const struct module_symbols *symbols, struct code_range range) {
    uint64_t first, last;
    if (!symbols->image || range.start >= range.end ||
        !segments_offset(image_segments(symbols->image), range.start, &first) ||
        !segments_offset(image_segments(symbols->image), range.end - 1, &last) ||
        last - first != range.end - 1 - range.start)
        return (struct span){0};
    struct cursor in = cursor_at(symbols->files.binary->bytes, first);
    return cursor_take(&in, range.end - range.start);
}

uint64_t module_symbols_binary_time(const struct module_symbols *symbols) {
    return symbols->files.binary ? symbols->files.binary->changed_ns : 0;
}

static const char *demangled(struct module_symbols *symbols, const char *name, bool is_stub) {
    struct map_entry *entry =
        map_insert(&symbols->demangled, (uint64_t)(uintptr_t)name * 2 + is_stub, NULL);
    if (!entry->pointer) {
        AUTO(buffer_free) struct buffer text = {0};
        symbol_name_add(&symbols->table, name, &text);
        buffer_add_text(&text, is_stub ? "@plt" : "");
        entry->pointer = arena_string(&symbols->arena, buffer_string(&text));
    }
    return entry->pointer;
}

static bool unwind_range(struct module_symbols *symbols, uint64_t address,
                         struct code_range *range) {
    return symbols->image &&
           image_function_range(symbols->image, address, &range->start, &range->end);
}

/* By the unwind tables, or else by the instructions. */
static bool code_around(struct module_symbols *symbols, uint64_t address, struct code_range *code) {
    return unwind_range(symbols, address, code) ||
           (symbols->image && function_bounds_find(&symbols->bounds, symbols->files.binary,
                                                   symbols->image, &symbols->table, address, code));
}

/* A symbol without a size reaches up to the next. But that may be a mere label within it, and a
 * function between the two may have had its own symbol stripped. */
static const struct symbol *unsized_symbol_at(struct module_symbols *symbols,
                                              const struct symbol *symbol, uint64_t address,
                                              struct code_range *code) {
    struct code_range around;
    if (!code_around(symbols, address, &around))
        return symbols->table.complete ? symbol : NULL;
    if (around.start > symbol->start) {
        bool may_be_stripped = !symbols->table.complete || unwind_range(symbols, address, &around);
        return may_be_stripped ? NULL : symbol;
    }
    const struct symbol *first = symbol_table_find(&symbols->table, around.start);
    if (symbol_is_local_label(symbol) && first && first->start == around.start)
        symbol = first;
    *code = (struct code_range){symbol->start, symbol->end};
    const struct symbol *last = symbol_table_find(&symbols->table, around.end - 1);
    if (last && symbol_is_local_label(last) && symbol->start == around.start)
        code->end = last->end;
    else if (!symbols->table.complete && around.end < code->end)
        code->end = around.end;
    return symbol;
}

static const struct symbol *symbol_at(struct module_symbols *symbols, uint64_t address,
                                      struct code_range *code) {
    const struct symbol *symbol = symbol_table_find(&symbols->table, address);
    if (!symbol || !*symbol->name)
        return NULL;
    *code = (struct code_range){symbol->start, symbol->end};
    return symbol->sized ? symbol : unsized_symbol_at(symbols, symbol, address, code);
}

static struct source_place place_of_symbol(struct module_symbols *symbols,
                                           const struct symbol *symbol) {
    struct map_entry *entry = map_insert(&symbols->symbol_places, (uintptr_t)symbol, NULL);
    if (!entry->pointer) {
        struct source_place *place = entry->pointer = arena_new(&symbols->arena, sizeof *place);
        AUTO(buffer_free) struct buffer name = {0};
        symbol_add_own_name(&symbols->table, symbol, &name);
        place->function = arena_string(&symbols->arena, buffer_string(&name));
        symbol_identify(&symbols->table, symbol, place);
    }
    return *(struct source_place *)entry->pointer;
}

static char *name_by_address(const struct module_symbols *symbols, uint64_t address) {
    return string_format("%s+0x%" PRIx64, path_base(symbols->module->info.path), address);
}

static const char *stub_name(struct module_symbols *symbols, uint64_t address,
                             struct code_range *code) {
    const struct plt_stub *stub =
        symbols->files.binary ? plt_find(&symbols->plt, symbols->files.binary, address) : NULL;
    if (!stub || (!stub->target && !stub->chooser))
        return NULL;
    *code = stub->code;
    if (stub->target)
        return demangled(symbols, stub->target, true);
    uint64_t chooser =
        stub->chooser - (symbols->files.binary->machine == EM_ARM && stub->chooser & 1);
    const struct symbol *named = symbol_table_find_chooser(&symbols->table, chooser);
    named = named && named->start == chooser ? named : NULL;
    /* Where the stub is the function's address, the linker moves the ifunc's symbol to it. */
    const struct symbol *moved = symbol_table_find(&symbols->table, address);
    if (moved && moved->start == stub->code.start && !(named && named->flaws & FLAW_CHOOSER))
        named = moved;
    if (named)
        return demangled(symbols, named->name, true);
    AUTO_FREE char *unnamed = name_by_address(symbols, chooser);
    AUTO_FREE char *name = string_format("%s@plt", unnamed);
    return arena_string(&symbols->arena, name);
}

/* Makes `function` the outermost, and keeps the line that is known there. */
static void set_function(struct location *location, struct source_place function,
                         struct code_range code) {
    if (!location->places.len)
        vec_push(&location->places, (struct source_place){0});
    function.at = vec_last(&location->places)->at;
    *vec_last(&location->places) = function;
    location->ranges.len = 0;
    vec_push(&location->ranges, code);
}

/* Gives a function without a symbol the name of the ifunc that chooses it. */
static void name_by_ifunc(struct module_symbols *symbols, uint64_t address) {
    if (symbols->table.complete || !symbols->image || symbols->files.binary->machine != EM_X86_64)
        return;
    if (!symbols->has_ifunc_targets)
        vec_for_each (symbol, &symbols->table.symbols)
            if (symbol->flaws & FLAW_CHOOSER)
                ifunc_add_targets(
                    symbol,
                    module_symbols_code(symbols, (struct code_range){symbol->start, symbol->end}),
                    &symbols->ifunc_targets);
    symbols->has_ifunc_targets = true;
    struct code_range code;
    const struct symbol *ifunc = symbols->ifunc_targets.len && unwind_range(symbols, address, &code)
                                     ? map_pointer(&symbols->ifunc_targets, code.start)
                                     : NULL;
    if (!ifunc)
        return;
    ifunc = symbol_table_find_chooser(&symbols->table, ifunc->start) ?: ifunc;
    set_function(&symbols->location,
                 (struct source_place){.function = demangled(symbols, ifunc->name, false)}, code);
}

/* Asks each source of names in turn. The result lasts until the next call. */
static struct location *locate(struct module_symbols *symbols, uint64_t address, bool use_dwarf) {
    struct location *location = &symbols->location;
    location_clear(location);
    struct code_range code;
    const char *stub = stub_name(symbols, address, &code);
    if (stub)
        set_function(location, (struct source_place){.function = stub}, code);
    if (!location->places.len && symbols->is_go)
        go_names_locate(&symbols->go, address, location);
    if (!location->places.len && use_dwarf && module_symbols_debug_info(symbols))
        debug_info_locate(symbols->debug_info, pe_past_patch_room(symbols->files.binary, address),
                          location);
    if (location->places.len && vec_last(&location->places)->function)
        return location;
    const struct symbol *symbol = symbol_at(symbols, address, &code);
    if (!symbol) {
        name_by_ifunc(symbols, address);
        return location;
    }
    const struct symbol *parent = use_dwarf ? symbol_table_parent(&symbols->table, symbol) : symbol;
    set_function(location, place_of_symbol(symbols, parent),
                 parent == symbol ? code : (struct code_range){parent->start, parent->end});
    return location;
}

const char *module_symbols_name_at(struct module_symbols *symbols, uint64_t address,
                                   uint64_t *start) {
    const struct location *location = locate(symbols, address, false);
    if (!location->ranges.len)
        return NULL;
    if (start)
        *start = location->ranges.items[0].start;
    return vec_last(&location->places)->function;
}

void module_symbols_function_ranges(struct module_symbols *symbols, uint64_t address,
                                    code_range_vec *ranges) {
    ranges->len = 0;
    vec_for_each (range, &locate(symbols, address, true)->ranges)
        vec_push(ranges, *range);
    struct code_range range;
    if (ranges->len == 1) {
        const struct symbol *symbol = symbol_table_find(&symbols->table, ranges->items[0].start);
        if (symbol && !(symbols->debug_info && vec_last(&symbols->location.places)->declared.file))
            symbol_table_add_cold_parts(&symbols->table, symbol, ranges);
    } else if (!ranges->len && code_around(symbols, address, &range)) {
        vec_push(ranges, range);
    }
}

enum code_kind module_symbols_code_kind(struct module_symbols *symbols, uint64_t address,
                                        uint64_t *until) {
    return symbol_table_code_kind(&symbols->table, address, until);
}

static const char *collective_name(enum module_kind kind) {
    return kind == MODULE_KERNEL        ? "[kernel]"
           : kind == MODULE_ANONYMOUS   ? "[jit]"
           : module_kind_has_file(kind) ? NULL
                                        : "[unknown]";
}

static void name_unnamed(struct module_symbols *symbols, struct wanted_offset wanted,
                         struct names_builder *builder, struct named_function *function) {
    const struct module_info *module = &symbols->module->info;
    function->flags = FUNCTION_UNNAMED;
    function->name = names_builder_string(builder, collective_name(module->kind));
    if (function->name)
        return;
    uint64_t address, into = wanted.into_function ? wanted.into_function - 1 : 0;
    if (!module_symbols_address(symbols, wanted.offset, &address))
        address = wanted.offset;
    struct code_range range;
    if (code_around(symbols, address, &range)) {
        into = address - range.start;
        function->size = range.end - range.start;
    }
    function->start = wanted.offset - into;
    AUTO_FREE char *name = name_by_address(symbols, address - into);
    function->name = names_builder_string(builder, name);
}

static void name_recorded(struct module_symbols *symbols, const struct symbol_info *recorded,
                          struct names_builder *builder, struct named_function *function) {
    /* A JIT's name is no symbol, so an @ or a ".cold" is part of it. And its code moves, so the
     * name alone makes the function. */
    bool is_kernel = symbols->module->info.kind == MODULE_KERNEL;
    function->name = names_builder_string(builder, is_kernel || name_is_mangled(recorded->name)
                                                       ? demangled(symbols, recorded->name, false)
                                                       : recorded->name);
    function->owner = names_builder_string(builder, recorded->owner);
    if (*recorded->file) {
        function->file = names_builder_string(builder, recorded->file);
        function->line = (uint32_t)recorded->declared_line;
    }
    function->start = is_kernel ? recorded->offset : 0;
    function->size = is_kernel ? recorded->size : 0;
    function->tag = recorded_symbol_tag(symbols->module, recorded);
}

static struct named_function function_of(struct names_builder *builder,
                                         const struct source_place *place) {
    return (struct named_function){.name = names_builder_string(builder, place->function),
                                   .file = names_builder_string(builder, place->declared.file),
                                   .line = place->declared.line,
                                   .tag = place->tag,
                                   .last_line = place->last_line,
                                   .unit = names_builder_string(builder, place->unit)};
}

/* The names of the other functions whose code is that of `function` at `start`, or NULL. */
static const char *folded_names(struct module_symbols *symbols, const char *function,
                                uint64_t start) {
    if (start != symbols->folded_start) {
        symbols->folded_start = start;
        symbols->folded_names.len = 0;
        symbol_add_folded_names(&symbols->table, start, function, &symbols->folded_names);
    }
    return symbols->folded_names.len ? buffer_string(&symbols->folded_names) : NULL;
}

static void add_offset(struct module_symbols *symbols, struct wanted_offset wanted,
                       const struct symbol_info *recorded, struct names_builder *builder) {
    struct location *location = &symbols->location;
    location_clear(location);
    uint64_t address;
    bool loaded_later = recorded && *recorded->owner; /* a kernel module, or BPF */
    if (!loaded_later && module_symbols_address(symbols, wanted.offset, &address))
        locate(symbols, address, true);
    if (!location->places.len)
        vec_push(&location->places, (struct source_place){0});
    vec_for_each (place, &location->places) {
        struct named_function function = function_of(builder, place);
        if (!place->function && recorded) {
            name_recorded(symbols, recorded, builder, &function);
            if (*recorded->file)
                place->at =
                    (struct file_line){*recorded->line_file ? recorded->line_file : recorded->file,
                                       (uint32_t)recorded->line};
        } else if (!place->function) {
            name_unnamed(symbols, wanted, builder, &function);
        } else if (place == vec_last(&location->places) && location->ranges.len &&
                   module_symbols_offset(symbols, location->ranges.items[0].start,
                                         &function.start)) {
            struct code_range code = location->ranges.items[0];
            function.size = code.end - code.start;
            function.other_names =
                names_builder_string(builder, folded_names(symbols, place->function, code.start));
        }
        names_builder_place(builder, &function, names_builder_string(builder, place->at.file),
                            place->at.line);
    }
    names_builder_offset(builder, wanted.offset);
}

void module_symbols_add_names(struct module_symbols *symbols, const struct wanted_offset *wanted,
                              size_t count, struct names *names) {
    uint64_t address;
    for (size_t i = 0; i < count && !symbols->is_go && module_symbols_debug_info(symbols); i++)
        if (module_symbols_address(symbols, wanted[i].offset, &address))
            debug_info_expect(symbols->debug_info, address);
    AUTO_FREE const struct symbol_info **recorded =
        recorded_symbols_find(symbols->module, wanted, count);
    struct names_builder builder;
    names_builder_start(&builder, names);
    for (size_t i = 0; i < count; i++)
        if ((!i || wanted[i].offset != wanted[i - 1].offset) &&
            !names_builder_had(&builder, wanted[i].offset))
            add_offset(symbols, wanted[i], recorded[i], &builder);
    names_builder_finish(&builder);
}

bool module_symbols_source_md5(const struct module_symbols *symbols, const char *path,
                               uint8_t md5[16]) {
    const uint8_t *found = symbols->debug_info ? debug_info_md5(symbols->debug_info, path) : NULL;
    if (found)
        memcpy(md5, found, 16);
    return found;
}

/* For the caller to free, or NULL. */
static char *problem_of(const struct module_symbols *symbols) {
    const struct module_files *files = &symbols->files;
    const struct module_info *module = &symbols->module->info;
    const struct elf_file *table = files->symbols ? files->symbols : files->binary;
    if (!table && !files->dwarf) {
        const char *cause = files->binary_problem  ? files->binary_problem
                            : files->debug_problem ? files->debug_problem
                                                   : module->problem;
        if (*cause || collective_name(module->kind))
            return string_copy(cause);
        return string_format("%s was not found", module->path);
    }
    if (module->kind == MODULE_KERNEL && !symbols->has_slide)
        return string_copy("no kernel symbol was recorded, so its addresses cannot be placed");
    char *problem = symbols->debug_info ? debug_info_problem(symbols->debug_info) : NULL;
    if (!problem && symbols->table.damaged && table)
        problem = string_format("the symbol table of %s is damaged", table->path);
    if (!problem && !files->dwarf && files->debug_problem)
        problem = string_copy(files->debug_problem);
    if (!problem && !files->dwarf && !files->symbols && files->binary_problem)
        problem = string_copy(files->binary_problem);
    return problem;
}

/* A symbol without a size only marks where the kernel was. */
static bool has_recorded_names(const struct recorded_module *module) {
    vec_for_each (symbol, &module->symbols)
        if (symbol->size)
            return true;
    return false;
}

void module_symbols_describe(const struct module_symbols *symbols, struct names *names) {
    const struct module_files *files = &symbols->files;
    const struct elf_file *origin = files->dwarf     ? files->dwarf
                                    : files->symbols ? files->symbols
                                    : files->mini    ? files->mini
                                                     : files->binary;
    bool placed = symbols->module->info.kind != MODULE_KERNEL || symbols->has_slide;
    if ((files->dwarf || symbols->is_go) && placed)
        names->level = NAMES_LINES;
    else if ((symbols->table.complete && placed) || has_recorded_names(symbols->module))
        names->level = NAMES_SYMBOLS;
    else
        names->level = origin ? NAMES_STRIPPED : NAMES_NO_FILE;
    names->origin = intern(&names->strings, origin && placed ? origin->path : "");
    AUTO_FREE char *problem = problem_of(symbols);
    names->problem = intern(&names->strings, problem ? problem : "");
}
