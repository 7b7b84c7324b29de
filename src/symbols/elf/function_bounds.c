/* The code around an address is cut into pieces that control does not fall out of. A piece belongs
 * to the function before it if that function branches into it, and nothing calls it. */
#include "symbols/elf/function_bounds.h"

#include "symbols/code/x86_padding.h"
#include "unwind/code/instruction.h"

enum {
    WINDOW = 64 << 10, /* answered by one pass, which reads MARGIN more on each side */
    MARGIN = 16 << 10,
    FUNCTION_ALIGNMENT = 16,
};

struct jump {
    uint64_t from, to;
    bool conditional;
};

struct piece {
    struct code_range code;
    bool is_entry;       /* a symbol or an unwind table says that nothing before it belongs to it */
    bool jumps_by_table; /* it ends in an indirect jump */
    bool ends_in_call;   /* which may not return, and then another function follows */
};

struct sweep {
    enum instruction_set set;
    struct image *image;
    const struct symbol_table *symbols;
    struct span bytes;
    struct code_range code; /* of `bytes` */
    VEC(struct piece) pieces;
    VEC(struct jump) jumps; /* by `from` */
    struct map called;
};

static struct span bytes_at(const struct sweep *sweep, uint64_t address) {
    size_t into = (size_t)(address - sweep->code.start);
    return (struct span){sweep->bytes.data + into, sweep->bytes.size - into};
}

static size_t padding_size(const struct sweep *sweep, uint64_t address) {
    struct span bytes = bytes_at(sweep, address);
    if (sweep->set != SET_A64)
        return x86_padding_size(bytes, sweep->set == SET_X86_64);
    struct cursor in = cursor_of(bytes);
    uint32_t word = cursor_u32(&in);
    return !in.failed && (!word || word == 0xd503201f) ? 4 : 0; /* nop */
}

/* The first start after `address` of a symbol that is surely a function's. */
static uint64_t next_symbol(const struct sweep *sweep, uint64_t address) {
    const struct symbol_table *table = sweep->symbols;
    for (size_t at = vec_upper_bound(&table->symbols, start, address);
         at < table->symbols.len && table->symbols.items[at].start < sweep->code.end; at++)
        if (!symbol_is_local_label(&table->symbols.items[at]))
            return table->symbols.items[at].start;
    return sweep->code.end;
}

/* Reads on to where control may not fall further, or to `limit`. */
static void read_piece(struct sweep *sweep, struct piece *piece, uint64_t limit) {
    struct instruction instruction;
    uint64_t at = piece->code.start;
    for (bool goes_on = true; goes_on && at < limit;) {
        instruction_decode(sweep->set, bytes_at(sweep, at), &instruction);
        uint64_t target = at + (uint64_t)(int64_t)instruction.distance;
        if (instruction.flow == FLOW_JUMP)
            vec_push(&sweep->jumps, (struct jump){at, target, instruction.conditional});
        at += instruction.size ? instruction.size : 1;
        piece->ends_in_call =
            instruction.flow == FLOW_CALL || instruction.flow == FLOW_INDIRECT_CALL;
        if (instruction.flow == FLOW_CALL && target != at && code_range_holds(sweep->code, target))
            map_insert(&sweep->called, target, NULL);
        piece->jumps_by_table = instruction.flow == FLOW_INDIRECT_JUMP;
        goes_on = instruction.flow == FLOW_NEXT || instruction.conditional;
    }
    piece->code.end = at < limit ? at : limit;
}

static void read_pieces(struct sweep *sweep) {
    bool is_entry = true;
    for (uint64_t at = sweep->code.start, limit = at, start, end; at < sweep->code.end;) {
        if (at >= limit) {
            limit = next_symbol(sweep, at);
            is_entry = true;
        }
        size_t padding = padding_size(sweep, at);
        if (padding) {
            at = at + padding < limit ? at + padding : limit;
        } else if (image_function_range(sweep->image, at, &start, &end) && end > at) {
            at = end;
            is_entry = true;
        } else {
            struct piece piece = {.code.start = at, .is_entry = is_entry};
            read_piece(sweep, &piece, limit);
            vec_push(&sweep->pieces, piece);
            at = piece.code.end;
            is_entry = false;
        }
    }
}

/* A call is taken to return, unless padding or the start of a function follows it. */
static void join_across_calls(struct sweep *sweep) {
    size_t kept = 0;
    vec_for_each (piece, &sweep->pieces) {
        struct piece next = *piece, *last = kept ? &sweep->pieces.items[kept - 1] : NULL;
        if (last && last->ends_in_call && last->code.end == next.code.start && !next.is_entry &&
            !map_find(&sweep->called, next.code.start)) {
            next.code.start = last->code.start;
            next.is_entry = last->is_entry;
            kept--;
        }
        sweep->pieces.items[kept++] = next;
    }
    sweep->pieces.len = kept;
}

/* The function that is being put together. */
struct growing {
    struct code_range code;
    size_t next_jump;
    bool jumps_by_table;
    uint64_t branch_reach; /* the furthest target of its conditional branches */
    uint64_t jump_reach;   /* that of its jumps */
};

/* How a piece is linked with the others. */
struct entrance {
    uint64_t branch_from; /* the last conditional branch to it, or jump past its start; or 0 */
    uint64_t jump_from;   /* the last jump to its start, which may be a tail call; or 0 */
    uint64_t loop_from;   /* the last conditional branch to it from a later piece, or 0 */
    uint64_t loop_to;     /* the last place in an earlier piece that it branches to, or 0 */
};

static void note_loops(const struct sweep *sweep, struct entrance *entrances) {
    vec_for_each (jump, &sweep->jumps) {
        size_t from = vec_upper_bound(&sweep->pieces, code.end, jump->from);
        size_t to = vec_upper_bound(&sweep->pieces, code.end, jump->to);
        if (!jump->conditional || to >= from || jump->from - jump->to > MARGIN)
            continue;
        entrances[to].loop_from = jump->from;
        if (jump->to > entrances[from].loop_to)
            entrances[from].loop_to = jump->to;
    }
    /* Loops that overlap count as one. */
    for (size_t next = sweep->pieces.len; next-- > 1;)
        if (entrances[next - 1].loop_from >= sweep->pieces.items[next].code.start &&
            entrances[next - 1].loop_from < entrances[next].loop_from)
            entrances[next - 1].loop_from = entrances[next].loop_from;
}

static void note_entrances(const struct sweep *sweep, struct growing *function,
                           struct entrance *entrances) {
    for (; function->next_jump < sweep->jumps.len; function->next_jump++) {
        const struct jump *jump = &sweep->jumps.items[function->next_jump];
        if (jump->from >= function->code.end)
            return;
        if (jump->to < function->code.end || jump->to - jump->from > MARGIN)
            continue;
        /* A target in padding leads to the piece after it. */
        size_t index = vec_upper_bound(&sweep->pieces, code.end, jump->to);
        if (index == sweep->pieces.len)
            continue;
        if (jump->conditional || jump->to > sweep->pieces.items[index].code.start)
            entrances[index].branch_from = jump->from;
        else
            entrances[index].jump_from = jump->from;
        if (jump->conditional && jump->to > function->branch_reach)
            function->branch_reach = jump->to;
        if (!jump->conditional)
            function->jump_reach =
                jump->to > function->jump_reach ? jump->to : function->jump_reach;
    }
}

static bool continues(const struct sweep *sweep, const struct growing *function,
                      const struct piece *piece, struct entrance entrance) {
    uint64_t start = piece->code.start;
    if (piece->is_entry || map_find(&sweep->called, start))
        return false;
    if (entrance.branch_from && entrance.branch_from >= function->code.start)
        return true;
    bool is_jumped_to = entrance.jump_from && entrance.jump_from >= function->code.start;
    /* A loop that is entered by a jump to its test. */
    if ((function->jump_reach > start && entrance.loop_from >= function->jump_reach) ||
        (is_jumped_to && entrance.loop_to >= function->code.start))
        return true;
    bool is_aligned = start % FUNCTION_ALIGNMENT == 0;
    if (function->branch_reach > start)
        return is_jumped_to || !is_aligned || function->jumps_by_table;
    return is_jumped_to && !is_aligned;
}

static void join_pieces(const struct sweep *sweep, code_range_vec *functions) {
    AUTO_FREE struct entrance *entrances = memory_new(sweep->pieces.len, sizeof *entrances);
    note_loops(sweep, entrances);
    struct growing function = {0};
    for (size_t i = 0; i < sweep->pieces.len; i++) {
        const struct piece *piece = &sweep->pieces.items[i];
        if (!i || !continues(sweep, &function, piece, entrances[i])) {
            function = (struct growing){.code = piece->code, .next_jump = function.next_jump};
            vec_push(functions, piece->code);
        }
        function.code.end = vec_last(functions)->end = piece->code.end;
        function.jumps_by_table |= piece->jumps_by_table;
        note_entrances(sweep, &function, entrances);
    }
}

static uint64_t lesser(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* `window` is an offset in `section`. */
static code_range_vec *read_window(const struct elf_section *section, uint64_t window,
                                   struct sweep *sweep) {
    uint64_t base = section->header.sh_addr, size = section->content.stored.size;
    uint64_t first = window - lesser(window, MARGIN), last = lesser(size, window + WINDOW + MARGIN);
    sweep->code = (struct code_range){base + first, base + last};
    sweep->bytes = (struct span){section->content.stored.data + first, (size_t)(last - first)};
    read_pieces(sweep);
    join_across_calls(sweep);
    code_range_vec *functions = memory_new(1, sizeof *functions);
    join_pieces(sweep, functions);
    vec_free(&sweep->pieces);
    vec_free(&sweep->jumps);
    map_free(&sweep->called);
    return functions;
}

bool function_bounds_find(struct function_bounds *bounds, const struct elf_file *binary,
                          struct image *image, const struct symbol_table *symbols, uint64_t address,
                          struct code_range *function) {
    const struct elf_section *section = elf_file_code_section(binary, address);
    if (!section || binary->machine == EM_ARM)
        return false;
    uint64_t window = (address - section->header.sh_addr) / WINDOW * WINDOW;
    struct map_entry *known = map_insert(&bounds->windows, section->header.sh_addr + window, NULL);
    if (!known->pointer) {
        struct sweep sweep = {.set = binary->machine == EM_AARCH64  ? SET_A64
                                     : binary->machine == EM_X86_64 ? SET_X86_64
                                                                    : SET_X86,
                              .image = image,
                              .symbols = symbols};
        known->pointer = read_window(section, window, &sweep);
    }
    const code_range_vec *functions = known->pointer;
    size_t after = vec_upper_bound(functions, start, address);
    if (after)
        *function = functions->items[after - 1];
    return after && address < function->end;
}

void function_bounds_free(struct function_bounds *bounds) {
    for (struct map_entry *entry = NULL; (entry = map_next(&bounds->windows, entry));) {
        code_range_vec *functions = entry->pointer;
        vec_free(functions);
        free(functions);
    }
    map_free(&bounds->windows);
}
