#include "symbols/code/control_flow.h"

#include "symbols/code/x86_padding.h"
#include "unwind/code/instruction.h"

#define A64_NOP 0xd503201fU

static bool is_padding(enum instruction_set set, struct span code) {
    struct cursor in = cursor_of(code);
    return set == SET_A64 ? cursor_u32(&in) == A64_NOP
                          : x86_padding_size(code, set == SET_X86_64) > 0;
}

static void add_piece(struct control_flow *flow, enum instruction_set set,
                      const struct code_piece *piece) {
    for (size_t at = 0; at < piece->bytes.size; at += vec_last(&flow->steps)->size) {
        struct span code = {piece->bytes.data + at, piece->bytes.size - at};
        struct instruction decoded;
        instruction_decode(set, code, &decoded);
        enum flow kind = decoded.flow;
        struct flow_step step = {
            .address = piece->address + at,
            .bytes = code.data,
            .target = NO_STEP,
            .size = decoded.size ? decoded.size : 1,
            .is_jump = kind == FLOW_JUMP,
            .is_indirect_jump = kind == FLOW_INDIRECT_JUMP,
            .is_call = kind == FLOW_CALL || kind == FLOW_INDIRECT_CALL,
            .is_padding = is_padding(set, code),
        };
        step.falls_through =
            (kind == FLOW_NEXT || step.is_call || decoded.conditional) && step.size < code.size;
        if (kind == FLOW_JUMP || kind == FLOW_CALL)
            step.destination = step.address + (uint64_t)(int64_t)decoded.distance;
        flow->indirect_jumps += step.is_indirect_jump;
        flow->is_doubtful |= kind == FLOW_STOP && !decoded.is_trap && !step.is_padding;
        vec_push(&flow->steps, step);
    }
}

uint32_t control_flow_step_at(const struct control_flow *flow, uint64_t address) {
    size_t after = vec_upper_bound(&flow->steps, address, address);
    return after && flow->steps.items[after - 1].address == address ? (uint32_t)after - 1 : NO_STEP;
}

static void link_jumps(struct control_flow *flow) {
    for (uint32_t i = 0; i < flow->steps.len; i++) {
        struct flow_step *step = &flow->steps.items[i];
        size_t after =
            step->is_jump ? vec_upper_bound(&flow->steps, address, step->destination) : 0;
        if (!after)
            continue;
        struct flow_step *target = &flow->steps.items[after - 1];
        if (target->address == step->destination) {
            step->target = (uint32_t)after - 1;
            target->jumps_in++;
            target->jumper = i;
        } else if (step->destination - target->address < target->size) {
            flow->is_doubtful = true;
        }
    }
}

static void find_orphans(struct control_flow *flow, uint64_t entry) {
    bool is_fallen_into = false;
    vec_for_each (step, &flow->steps) {
        bool is_reached = is_fallen_into || step->jumps_in || step->address == entry;
        step->falls_through &= is_reached || !step->is_padding;
        step->is_orphan = !is_reached && !step->is_padding;
        flow->orphans += step->is_orphan;
        is_fallen_into = step->falls_through;
    }
}

struct control_flow control_flow_make(const struct arch *arch, const struct code_piece *pieces,
                                      size_t count, uint64_t entry) {
    struct control_flow flow = {0};
    enum instruction_set set = arch->id == ARCH_AARCH64 ? SET_A64
                               : arch->id == ARCH_X86   ? SET_X86
                                                        : SET_X86_64;
    for (size_t i = 0; i < count && arch->id != ARCH_ARMV7; i++)
        add_piece(&flow, set, &pieces[i]);
    link_jumps(&flow);
    find_orphans(&flow, entry);
    return flow;
}
