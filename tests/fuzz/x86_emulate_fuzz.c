/* Any bytes as a thread's code, memory, stack and registers. All memory repeats them, so that jumps
 * and loads go on. A run must keep its limit, and must not depend on the runs before it. */
#include "symbols/code/x86_emulate.h"

#include "base/map.h"
#include "recording/access.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    STEP_LIMIT = 256,
    ABSENT = 1 << 20, /* addresses with these bits */
    OPAQUE = 1 << 21,
};

static void fill(const struct span *input, uint64_t address, uint8_t *bytes, size_t size) {
    for (size_t i = 0, at = (size_t)(address % input->size); i < size; i++) {
        bytes[i] = input->data[at];
        at = at + 1 < input->size ? at + 1 : 0;
    }
}

static enum code_access read_code(void *input, uint64_t address,
                                  uint8_t bytes[LONGEST_X86_INSTRUCTION]) {
    if (address & (ABSENT | OPAQUE))
        return address & ABSENT ? CODE_ABSENT : CODE_OPAQUE;
    fill(input, address, bytes, LONGEST_X86_INSTRUCTION);
    return CODE_PRESENT;
}

static bool read_block(void *input, uint64_t address, uint8_t bytes[EMULATION_BLOCK]) {
    fill(input, address, bytes, EMULATION_BLOCK);
    return !(address & ABSENT);
}

static uint64_t thread_pointer(void *input) {
    return ((const struct span *)input)->size % 2 * 4096;
}

static bool was_sampled(void *input, uint64_t address) {
    return hash_u64(address) % 4 == 0;
}

static void run(struct emulation *emulation, struct span input) {
    static const struct emulation_source source = {
        .read_code = read_code,
        .read_block = read_block,
        .thread_pointer = thread_pointer,
        .was_sampled = was_sampled,
    };
    emulation->source = &source;
    emulation->context = &input;
    emulation->pc = emulation->seed = 0;
    fill(&input, input.size / 2, (uint8_t *)emulation->registers, sizeof emulation->registers);
    emulation->stack = input;
    emulation->step_limit = STEP_LIMIT;
    emulation->explores = input.size & 2;
    x86_emulate(emulation);
    emulation->context = NULL;
    if (emulation->steps > STEP_LIMIT)
        abort();
    vec_for_each (access, &emulation->accesses)
        if (access->size > CACHE_LINE || (!access->has_address && access->address))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct emulation one, other;
    if (size < 2)
        return 0;
    run(&one, (struct span){data, size});
    run(&other, (struct span){data + 1, size - 1});
    run(&other, (struct span){data, size});
    if (one.pc != other.pc || one.steps != other.steps || one.end != other.end ||
        one.accesses.len != other.accesses.len || one.known_registers != other.known_registers ||
        memcmp(one.registers, other.registers, sizeof one.registers) != 0)
        abort();
    return 0;
}
