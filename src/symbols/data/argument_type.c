#include "symbols/data/argument_type.h"

#include "symbols/code/x86_step.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/dwarf/function.h"
#include "symbols/dwarf/types.h"
#include "symbols/dwarf/variables.h"

enum {
    FIRST_ARGUMENT = 5, /* rdi */
    MOST_STEPS = 48,    /* instructions through which a value is followed back, in all */
    CODE_LIMIT = 256 << 10,
};

struct tracer {
    const struct elf_file *binary;
    struct data_names *names;
    struct arena *arena;
    struct dwarf_ref function;
    u64_vec starts; /* of the instructions up to the call */
    size_t steps;
};

static void keep_if_larger(struct tracer *tracer, struct dwarf_ref type, int64_t offset,
                           struct data_touch *best) {
    struct data_type described;
    if (dwarf_type_describe(type, tracer->arena, &described) && described.size > best->type.size &&
        (uint64_t)offset < described.size)
        *best = (struct data_touch){.type = described, .offset = (uint64_t)offset};
}

static struct data_touch pointer_in(struct tracer *tracer, size_t at, int8_t reg, int64_t offset);

/* What the pointer that instruction `at` loads points to. */
static struct dwarf_ref loaded_pointee(struct tracer *tracer, size_t at,
                                       const struct x86_move *load) {
    uint64_t address = tracer->starts.items[at];
    struct data_touch holder = {0};
    struct data_variable variable;
    if (load->is_relative) {
        address += (uint64_t)load->displacement;
        if (!data_names_variable(tracer->names, address, &variable) ||
            !data_names_variable_type(tracer->names, &variable, &holder.type))
            return (struct dwarf_ref){0};
        holder.offset = address - variable.address;
    } else {
        struct dwarf_ref spilled = dwarf_pointee_in(
            tracer->function, address,
            (struct value_places){
                .is_spilled = true, .base = (uint8_t)load->base, .offset = load->displacement});
        if (spilled.unit)
            return spilled;
        holder = pointer_in(tracer, at, load->base, load->displacement);
    }
    AUTO_VEC data_field_vec fields = {0};
    if (holder.type.size)
        data_names_fields(tracer->names, &holder.type, holder.offset, 1, &fields);
    return fields.len == 1 && fields.items->offset == holder.offset
               ? dwarf_pointee((struct dwarf_ref){fields.items->unit, fields.items->entry})
               : (struct dwarf_ref){0};
}

/* Where the register plus `offset` points, just before instruction `at`. */
static struct data_touch pointer_in(struct tracer *tracer, size_t at, int8_t reg, int64_t offset) {
    struct data_touch best = {0};
    while (reg != NO_REGISTER && tracer->steps++ < MOST_STEPS) {
        struct value_places places = {.registers = 1U << reg};
        keep_if_larger(tracer, dwarf_pointee_in(tracer->function, tracer->starts.items[at], places),
                       offset, &best);
        if (!at--)
            break;
        struct span code = elf_file_bytes_at(tracer->binary, tracer->starts.items[at]);
        struct x86_step step = x86_step_decode(code);
        if (step.leaves && !step.is_branch && !step.is_call)
            break;
        if (!(step.writes >> reg & 1))
            continue;
        struct x86_move move = x86_move_decode(code);
        if (move.kind == MOVE_LOAD)
            keep_if_larger(tracer, loaded_pointee(tracer, at, &move), offset, &best);
        if (move.kind != MOVE_SUM)
            break;
        reg = move.base;
        offset += move.displacement;
    }
    return best;
}

bool argument_type_at(struct module_symbols *symbols, struct data_names *names,
                      uint64_t return_address, struct arena *arena, struct data_touch *touch) {
    struct tracer tracer = {
        .binary = module_symbols_files(symbols)->binary, .names = names, .arena = arena};
    struct debug_info *info = module_symbols_debug_info(symbols);
    if (!tracer.binary || tracer.binary->machine != EM_X86_64 || !info)
        return false;
    tracer.function = debug_info_function(info, return_address - 1);
    if (!tracer.function.unit)
        return false;
    AUTO(function_body_free) struct function_body body = {0};
    function_body_read(&body, tracer.function);
    uint64_t at = 0;
    for (size_t i = 0; i < body.own_ranges; i++)
        if (code_range_holds(body.ranges.items[i], return_address - 1))
            at = body.ranges.items[i].start;
    for (uint8_t length = 1; at && length && return_address - at - 1 < CODE_LIMIT; at += length) {
        vec_push(&tracer.starts, at);
        length = x86_outline_decode(elf_file_bytes_at(tracer.binary, at)).length;
    }
    *touch = at == return_address && tracer.starts.len
                 ? pointer_in(&tracer, tracer.starts.len - 1, FIRST_ARGUMENT, 0)
                 : (struct data_touch){0};
    vec_free(&tracer.starts);
    return touch->type.size;
}
