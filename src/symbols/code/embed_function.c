#include "symbols/code/embed_function.h"

#include "symbols/code/disassemble.h"
#include "symbols/find/module_files.h"

#include <inttypes.h>
bool function_code_locate(struct module_symbols *symbols, const struct recorded_module *module,
                          uint64_t offset, struct code_range *offsets) {
    uint64_t address = 0;
    if (!module_symbols_address(symbols, offset, &address))
        return false;
    AUTO_VEC code_range_vec ranges = {0};
    module_symbols_function_ranges(symbols, address, &ranges);
    vec_for_each (range, &ranges) {
        *offsets =
            (struct code_range){offset - (address - range->start), offset + (range->end - address)};
        if (code_range_holds(*range, address) && code_range_holds(*offsets, offset))
            return true;
    }
    const struct names *names = module->names;
    const struct named_offset *named = names ? names_find(names, offset) : NULL;
    if (!named)
        return false;
    const struct place *outermost =
        &names->places.items[named->first_place + named->place_count - 1];
    const struct named_function *function = &names->functions.items[outermost->function];
    *offsets = (struct code_range){function->start, function->start + function->size};
    return code_range_holds(*offsets, offset);
}

/* Leaves no marks where no symbol tells: the decoder then goes by the bytes. */
static void add_marks(struct module_symbols *symbols, struct machine_code *machine) {
    static const enum mark_kind marks[] = {
        [CODE_PLAIN] = MARK_NATIVE, [CODE_THUMB] = MARK_THUMB, [CODE_DATA] = MARK_DATA};
    uint64_t end = machine->address + machine->bytes.size;
    for (uint64_t at = machine->address, until = end; at<end; at = until> at ? until : end) {
        enum mark_kind kind = marks[module_symbols_code_kind(symbols, at, &until)];
        if (!machine->marks.len || kind != vec_last(&machine->marks)->kind)
            vec_push(&machine->marks, (struct code_mark){at, kind});
    }
    if (machine->marks.len == 1 && machine->marks.items[0].kind == MARK_NATIVE &&
        !module_symbols_name_at(symbols, machine->address, NULL))
        machine->marks.len = 0;
}

/* Keeps only the offsets at which the chain changes, and their places. */
static void drop_repeated_chains(struct names *names) {
    __typeof__(names->places) places = {0};
    size_t kept = 0;
    vec_for_each (named, &names->offsets) {
        struct named_offset chain = *named;
        const struct place *first = &names->places.items[chain.first_place];
        const struct named_offset *last = kept ? &names->offsets.items[kept - 1] : NULL;
        if (last && last->place_count == chain.place_count &&
            memcmp(&places.items[last->first_place], first, chain.place_count * sizeof *first) == 0)
            continue;
        chain.first_place = (uint32_t)places.len;
        for (uint32_t level = 0; level < chain.place_count; level++)
            vec_push(&places, first[level]);
        names->offsets.items[kept++] = chain;
    }
    names->offsets.len = kept;
    vec_free(&names->places);
    names->places = places;
}

/* Without lines, the first instruction speaks for all. */
static void add_chains(struct module_symbols *symbols, const struct disassembly *disassembly,
                       bool has_lines, struct function_code *code) {
    AUTO_VEC VEC(struct wanted_offset) wanted = {0};
    vec_for_each (instruction, &disassembly->instructions) {
        uint32_t into = (uint32_t)(instruction->address - code->machine.address);
        vec_push(&wanted, (struct wanted_offset){code->offset + into, 1 + into});
        if (!has_lines)
            break;
    }
    struct names *names = code->names;
    module_symbols_add_names(symbols, wanted.items, wanted.len, names);
    drop_repeated_chains(names);
    if (names->offsets.len) {
        uint32_t outermost = names->places.items[names->offsets.items[0].place_count - 1].function;
        code->name = names->functions.items[outermost].name;
    }
}

static int by_address(const void *a, const void *b) {
    const struct code_label *left = a, *right = b;
    return COMPARE(left->address, right->address);
}

static void add_labels(struct module_symbols *symbols, const struct disassembly *disassembly,
                       struct function_code *code) {
    AUTO(map_free) struct map seen = {0};
    vec_for_each (instruction, &disassembly->instructions) {
        uint64_t target = instruction->target, start = 0;
        bool is_inside = target - code->machine.address < code->machine.bytes.size;
        if (instruction->reference == REFERENCE_NONE || target == MAP_NO_KEY ||
            (is_inside && instruction->flow != FLOW_CALL))
            continue;
        bool is_new = false;
        map_insert(&seen, target, &is_new);
        const char *name = is_new ? module_symbols_name_at(symbols, target, &start) : NULL;
        if (!name)
            continue;
        AUTO_FREE char *label = start == target
                                    ? string_copy(name)
                                    : string_format("%s+0x%" PRIx64, name, target - start);
        vec_push(&code->labels, (struct code_label){target, intern(&code->names->strings, label)});
    }
    vec_sort(&code->labels, by_address);
}

static void add_checksums(const struct module_symbols *symbols, struct function_code *code) {
    const struct interner *strings = &code->names->strings;
    AUTO_FREE bool *asked = memory_new(strings->strings.len, sizeof *asked);
    vec_for_each (place, &code->names->places) {
        struct code_checksum checksum = {.file = place->file};
        if (place->file && !asked[place->file] &&
            module_symbols_source_md5(symbols, interned(strings, place->file), checksum.md5))
            vec_push(&code->checksums, checksum);
        asked[place->file] = true;
    }
}

struct function_code *function_code_read(struct module_symbols *symbols,
                                         const struct recording *recording,
                                         const struct recorded_module *module,
                                         struct code_range offsets) {
    const struct arch *arch =
        arch_by_name(*module->info.arch ? module->info.arch : recording->run.arch);
    uint64_t address = 0, size = offsets.end - offsets.start;
    if (!arch || size > CODE_SIZE_LIMIT ||
        !module_symbols_address(symbols, offsets.start, &address))
        return NULL;
    struct span bytes = module_symbols_code(symbols, (struct code_range){address, address + size});
    if (!bytes.size)
        return NULL;
    struct function_code *code = memory_new(1, sizeof *code);
    *code = (struct function_code){
        .module = module->id,
        .offset = offsets.start,
        .built = module_symbols_binary_time(symbols),
        .is_from_disk =
            module_symbols_files(symbols)->binary && module_symbols_files(symbols)->binary->mapped,
        .machine = {address, {memory_copy(bytes.data, bytes.size), bytes.size}},
        .names = names_new(),
    };
    code->arch = intern(&code->names->strings, arch->name);
    add_marks(symbols, &code->machine);
    AUTO(disassembly_free) struct disassembly disassembly = {0};
    disassemble(arch, &code->machine, SYNTAX_NONE, &disassembly);
    add_chains(symbols, &disassembly, module->names && module->names->level == NAMES_LINES, code);
    add_labels(symbols, &disassembly, code);
    add_checksums(symbols, code);
    module_symbols_describe(symbols, code->names);
    code->owner = module_files_namer(module_symbols_files(symbols));
    return code;
}
