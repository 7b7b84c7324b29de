#include "symbols/code/earlier.h"

#include "base/text.h"
#include "recording/code.h"
#include "recording/earlier.h"
#include "symbols/code/control_flow.h"
#include "symbols/code/x86_step.h"

enum {
    TABLE_LIMIT = 1 << 16, /* entries of jump tables that are read for one function */
};

wanted_vec *timer_leaves_find(const struct recording *recording) {
    wanted_vec *leaves = memory_new(recording->modules.len, sizeof *leaves);
    AUTO_FREE bool *is_listed = memory_new(recording->frames.len, sizeof *is_listed);
    for (size_t i = 0; i < recording->samples.len; i++) {
        uint32_t number = recording->stacks.items[recording->samples.stack[i]].frame;
        if (is_listed[number] || !sample_comes_late(recording, i))
            continue;
        const struct recorded_frame *frame = &recording->frames.items[number];
        vec_push(&leaves[frame->module], (struct wanted_offset){.offset = frame->offset});
        is_listed[number] = true;
    }
    for (size_t i = 0; i < recording->modules.len; i++)
        vec_sort(&leaves[i], wanted_offset_order);
    return leaves;
}

void timer_leaves_free(const struct recording *recording, wanted_vec *leaves) {
    for (size_t i = 0; i < recording->modules.len; i++)
        vec_free(&leaves[i]);
    free(leaves);
}

/* The function that is being looked at. */
struct function {
    struct module_symbols *symbols;
    const struct arch *arch;
    code_range_vec ranges; /* its entry first */
    struct control_flow flow;
    bool is_known; /* all the ways to each of its instructions are */
    size_t table_entries;
};

static bool is_within(const struct function *function, uint64_t address, uint64_t slack) {
    vec_for_each (range, &function->ranges)
        if (address >= range->start && address - range->start < range->end - range->start + slack)
            return true;
    return false;
}

/* Counts each entry as two jumps, so that its case has no certain predecessor. Reading on past the
 * table's end does no harm. An entry for a case that cannot occur may point at the function's end.
 */
static bool read_jump_table(struct function *function, uint64_t table, bool is_relative) {
    size_t size = is_relative ? 4 : 8, count = 0;
    for (; function->table_entries < TABLE_LIMIT; count++, function->table_entries++) {
        uint64_t at = table + count * size;
        struct cursor in = cursor_of(module_symbols_code(
            function->symbols, (struct code_range){.start = at, .end = at + size}));
        uint64_t target =
            is_relative ? table + (uint64_t)(int64_t)(int32_t)cursor_u32(&in) : cursor_u64(&in);
        if (in.failed || !is_within(function, target, 1))
            return count > 1;
        uint32_t step = control_flow_step_at(&function->flow, target);
        if (step != NO_STEP)
            function->flow.steps.items[step].jumps_in += 2;
    }
    return false;
}

/* A switch is `lea TABLE(%rip), REG` and later `jmp *REG`, or `jmp *TABLE(,REG,8)`. Both end with
 * the four bytes that give the table. True if there is a table for each indirect jump. */
static bool read_jump_tables(struct function *function) {
    AUTO(map_free) struct map tables = {0};
    vec_for_each (step, &function->flow.steps) {
        if (step->size < 7 || function->arch->id != ARCH_X86_64)
            continue;
        const uint8_t *tail = step->bytes + step->size - 7;
        struct cursor in = cursor_of((struct span){tail + 3, 4});
        uint64_t table = (uint64_t)(int64_t)(int32_t)cursor_u32(&in);
        bool is_lea =
            step->size == 7 && (tail[0] & 0xfb) == 0x48 && tail[1] == 0x8d && (tail[2] & 0xc7) == 5;
        bool is_jump = step->is_indirect_jump && tail[1] == 0x24 && (tail[2] & 0xc7) == 0xc5;
        table += is_lea ? step->address + step->size : 0;
        if ((is_lea || is_jump) && table != MAP_NO_KEY && !map_find(&tables, table) &&
            read_jump_table(function, table, is_lea))
            map_insert(&tables, table, NULL);
    }
    return tables.len >= function->flow.indirect_jumps && function->table_entries < TABLE_LIMIT;
}

static int by_address(const void *a, const void *b) {
    return COMPARE(((const struct code_piece *)a)->address,
                   ((const struct code_piece *)b)->address);
}

/* With its cold parts, since they jump back into the rest. */
static void open_function(struct function *function, uint64_t address) {
    control_flow_free(&function->flow);
    function->is_known = false;
    function->table_entries = 0;
    module_symbols_function_ranges(function->symbols, address, &function->ranges);
    AUTO_VEC VEC(struct code_piece) pieces = {0};
    uint64_t size = 0;
    vec_for_each (range, &function->ranges) {
        struct span bytes = module_symbols_code(function->symbols, *range);
        if (!bytes.size || (size += bytes.size) > CODE_SIZE_LIMIT)
            return;
        vec_push(&pieces, (struct code_piece){.address = range->start, .bytes = bytes});
    }
    vec_sort(&pieces, by_address);
    for (size_t i = 1; i < pieces.len; i++)
        if (pieces.items[i].address - pieces.items[i - 1].address < pieces.items[i - 1].bytes.size)
            return;
    if (!pieces.len)
        return;
    function->flow =
        control_flow_make(function->arch, pieces.items, pieces.len, function->ranges.items->start);
    /* Without orphans, an indirect jump is a tail call. */
    function->is_known =
        !function->flow.is_doubtful &&
        (!function->flow.indirect_jumps || !function->flow.orphans || read_jump_tables(function));
}

/* NO_STEP if there are several, or if it lies in a caller or a callee. */
static uint32_t only_predecessor(const struct function *function, uint32_t number) {
    const struct flow_step *step = &function->flow.steps.items[number];
    bool is_fallen_into = number && step[-1].falls_through;
    if (step->address == function->ranges.items->start || step->jumps_in + is_fallen_into != 1)
        return NO_STEP;
    return !is_fallen_into ? step->jumper : step[-1].is_call ? NO_STEP : number - 1;
}

static struct x86_step decode_step(const struct function *function, uint32_t number) {
    const struct flow_step *step = &function->flow.steps.items[number];
    return x86_step_decode((struct span){step->bytes, step->size});
}

static uint32_t find_earlier(const struct function *function, uint32_t number) {
    const struct flow_step *steps = function->flow.steps.items;
    /* A repeated string instruction is interrupted in its midst. */
    static const uint8_t prefixes[] = {0xf2, 0xf3, 0x66};
    if (steps[number].size < 5 && memchr(prefixes, steps[number].bytes[0], sizeof prefixes) &&
        decode_step(function, number).is_repeated)
        return NO_STEP;
    uint32_t earlier = only_predecessor(function, number);
    /* A compare and the branch after it retire as one, and it is the compare that can be slow. */
    bool is_pair = earlier != NO_STEP && earlier && steps[earlier].is_jump &&
                   steps[earlier].falls_through &&
                   only_predecessor(function, earlier) == earlier - 1 &&
                   decode_step(function, earlier - 1).is_compare;
    return is_pair ? earlier - 1 : earlier;
}

/* Hand-written code may be entered in its midst, from another function. */
static bool is_compiled_with_lines(const struct names *names, const struct named_offset *named) {
    uint32_t file = names->places.items[named->first_place + named->place_count - 1].file;
    return file && !text_is_listed(interned(&names->strings, file), "*.S *.s *.asm");
}

void mark_earlier_instructions(struct module_symbols *symbols, const struct module_info *module,
                               const wanted_vec *leaves, struct names *names) {
    struct function function = {.symbols = symbols,
                                .arch = module->kind == MODULE_FILE ? arch_by_name(module->arch)
                                                                    : NULL};
    if (!function.arch || (function.arch->id != ARCH_X86_64 && function.arch->id != ARCH_X86))
        return;
    AUTO_VEC wanted_vec found = {0};
    vec_for_each (leaf, leaves) {
        struct named_offset *named = (struct named_offset *)names_find(names, leaf->offset);
        uint64_t address = 0, offset = 0;
        if (!named || !is_compiled_with_lines(names, named) ||
            !module_symbols_address(symbols, leaf->offset, &address))
            continue;
        if (!is_within(&function, address, 0))
            open_function(&function, address);
        uint32_t step = function.is_known ? control_flow_step_at(&function.flow, address) : NO_STEP;
        step = step == NO_STEP ? step : find_earlier(&function, step);
        if (step == NO_STEP ||
            !module_symbols_offset(symbols, function.flow.steps.items[step].address, &offset) ||
            (int64_t)(offset - leaf->offset) != (int32_t)(offset - leaf->offset))
            continue;
        named->earlier = (int32_t)(offset - leaf->offset);
        vec_push(&found, (struct wanted_offset){.offset = offset});
    }
    control_flow_free(&function.flow);
    vec_free(&function.ranges);
    vec_sort(&found, wanted_offset_order);
    if (found.len)
        module_symbols_add_names(symbols, found.items, found.len, names);
}
