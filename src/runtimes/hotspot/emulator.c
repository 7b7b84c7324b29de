#include "runtimes/hotspot/emulator.h"

enum {
    /* A bit for each register that a C function need not keep: all but rbx, rbp, rsp and r12 up. */
    CALLER_SAVED = 0x0f37,
};

void emulator_start(struct emulator *emulator, struct walker *walker, struct span code,
                    uint64_t code_start, unsigned budget) {
    emulator->walker = walker;
    emulator->code = code;
    emulator->code_start = code_start;
    emulator->budget = budget;
    emulator->has_started = false;
    emulator->branch_end = emulator->branch_count = emulator->target_count = 0;
    struct machine *machine = &emulator->machine;
    machine->pc = walker->pc;
    machine->steady = machine->store_count = 0;
    for (unsigned number = 0; number < X86_REGISTERS; number++) {
        bool is_lost = walker->arrival != ARRIVAL_INTERRUPT && CALLER_SAVED >> number & 1;
        if (is_lost || !walker_register(walker, number, &machine->registers[number]))
            machine->registers[number] = 0;
    }
}

uint64_t emulator_load(const struct emulator *emulator, uint64_t address) {
    const struct machine *machine = &emulator->machine;
    for (unsigned i = 0; i < machine->store_count; i++)
        if (machine->stores[i].address == address)
            return machine->stores[i].value;
    uint64_t word;
    return walker_holds(emulator->walker, address) && walker_read(emulator->walker, address, &word)
               ? word
               : 0;
}

/* The first stores are kept: those of a prologue are the ones that matter. */
static void store(struct machine *machine, uint64_t address, uint64_t value) {
    unsigned i = 0;
    while (i < machine->store_count && machine->stores[i].address != address)
        i++;
    if (i == STORE_LIMIT)
        return;
    machine->store_count += i == machine->store_count;
    machine->stores[i].address = address;
    machine->stores[i].value = value;
}

static void apply(struct emulator *emulator, const struct effect *effect) {
    struct machine *machine = &emulator->machine;
    uint64_t *target = &machine->registers[effect->number];
    uint64_t base = effect->base < X86_REGISTERS ? machine->registers[effect->base] : 0;
    uint64_t offset = (uint64_t)(int64_t)effect->offset, sum = base ? base + offset : 0;
    if (effect->kind == EFFECT_STORE) {
        if (effect->base == RSP && sum)
            store(machine, sum, *target);
        return;
    }
    *target = effect->kind == EFFECT_SET     ? sum
              : effect->kind == EFFECT_LOAD  ? emulator_load(emulator, sum)
              : effect->kind == EFFECT_ALIGN ? *target & offset
                                             : 0;
    if (effect->number == RSP)
        machine->steady = 0;
}

static uint64_t jump_target(const struct emulator *emulator) {
    return emulator->machine.pc + (uint64_t)(int64_t)emulator->next.distance;
}

static bool holds(const struct emulator *emulator, uint64_t address) {
    return address - emulator->code_start < emulator->code.size;
}

static bool has_jumped_to(const struct emulator *emulator, uint64_t target) {
    for (unsigned i = 0; i < emulator->target_count; i++)
        if (emulator->targets[i] == target)
            return true;
    return false;
}

bool emulator_jumps_out(const struct emulator *emulator) {
    return emulator->next.flow == FLOW_JUMP && !holds(emulator, jump_target(emulator));
}

bool emulator_loops(const struct emulator *emulator) {
    return emulator->next.flow == FLOW_JUMP && has_jumped_to(emulator, jump_target(emulator));
}

unsigned emulator_jump_register(const struct emulator *emulator) {
    static const uint8_t dwarf[] = {0, 2, 1, 3, 7, 6, 4, 5};
    struct cursor in = cursor_at(emulator->code, emulator->machine.pc - emulator->code_start);
    bool is_extended = emulator->next.size == 3 && cursor_u8(&in) & 1;
    uint8_t opcode = cursor_u8(&in), operand = cursor_u8(&in);
    if (emulator->next.flow != FLOW_INDIRECT_JUMP || opcode != 0xff || operand >> 6 != 3)
        return X86_REGISTERS;
    return is_extended ? 8 + (operand & 7U) : dwarf[operand & 7];
}

/* False if the path ends here: outside the code, or where another has been. */
static bool jump(struct emulator *emulator, uint64_t target) {
    if (!holds(emulator, target) || has_jumped_to(emulator, target) ||
        emulator->target_count == TARGET_LIMIT)
        return false;
    emulator->machine.pc = emulator->targets[emulator->target_count++] = target;
    return true;
}

static void put_off_branch(struct emulator *emulator) {
    struct machine *branch = &emulator->branches[emulator->branch_end++ % BRANCH_LIMIT];
    *branch = emulator->machine;
    branch->pc = jump_target(emulator);
    emulator->branch_count += emulator->branch_count < BRANCH_LIMIT;
}

static bool take_branch(struct emulator *emulator) {
    while (emulator->branch_count) {
        emulator->branch_count--;
        emulator->machine = emulator->branches[--emulator->branch_end % BRANCH_LIMIT];
        if (jump(emulator, emulator->machine.pc))
            return true;
    }
    return false;
}

/* False if the path ends with it. */
static bool run_next(struct emulator *emulator) {
    const struct instruction *next = &emulator->next;
    struct machine *machine = &emulator->machine;
    machine->steady++;
    for (size_t i = 0; i < next->effect_count; i++)
        apply(emulator, &next->effects[i]);
    switch (next->flow) {
    case FLOW_NEXT:
        break;
    case FLOW_JUMP:
        if (!next->conditional)
            return jump(emulator, jump_target(emulator));
        put_off_branch(emulator);
        break;
    case FLOW_CALL:
    case FLOW_INDIRECT_CALL:
        for (unsigned number = 0; number < X86_REGISTERS; number++)
            if (CALLER_SAVED >> number & 1)
                machine->registers[number] = 0;
        break;
    default:
        return false;
    }
    machine->pc += next->size;
    return holds(emulator, machine->pc);
}

bool emulator_advance(struct emulator *emulator) {
    bool goes_on = emulator->has_started ? run_next(emulator) || take_branch(emulator)
                                         : holds(emulator, emulator->machine.pc);
    emulator->has_started = true;
    if (!goes_on || !emulator->budget || emulator->walker->work > WORK_LIMIT)
        return false;
    emulator->budget--;
    emulator->walker->work++;
    size_t offset = (size_t)(emulator->machine.pc - emulator->code_start);
    instruction_decode(SET_X86_64,
                       (struct span){emulator->code.data + offset, emulator->code.size - offset},
                       &emulator->next);
    return true;
}
