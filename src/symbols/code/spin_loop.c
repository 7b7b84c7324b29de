#include "symbols/code/spin_loop.h"

#include "symbols/code/x86_step.h"
#include "unwind/code/instruction.h"

enum {
    SEARCH_LIMIT = 32,       /* instructions, on all paths together */
    LONGEST_PLAIN_LOOP = 10, /* of one that has no pause */
    X86_REGISTERS = 16,
};

struct code {
    struct span bytes;
    enum instruction_set set;
};

/* Its instructions in the order in which they run. */
struct loop {
    struct span instructions[SEARCH_LIMIT];
    size_t count;
};

static struct span code_at(const struct code *code, uint64_t offset) {
    struct cursor in = cursor_at(code->bytes, offset);
    return cursor_take(&in, in.left);
}

static bool begins_with(struct span bytes, const char *start) {
    return bytes.size >= strlen(start) && memcmp(bytes.data, start, strlen(start)) == 0;
}

/* The hints that tell a processor that it is in a spin loop: PAUSE; or YIELD, WFE and ISB. */
static bool is_pause(const struct code *code, struct span bytes) {
    if (code->set != SET_A64)
        return begins_with(bytes, "\xf3\x90");
    return begins_with(bytes, "\x3f\x20\x03\xd5") || begins_with(bytes, "\x5f\x20\x03\xd5") ||
           begins_with(bytes, "\xdf\x3f\x03\xd5");
}

/* Breadth first, so the first way back to `start` is the shortest. No path goes through a call. */
static bool find_loop(const struct code *code, uint64_t start, struct loop *loop) {
    struct {
        uint64_t address;
        size_t before, depth;
    } seen[SEARCH_LIMIT] = {{.address = start}};
    size_t count = 1;
    for (size_t at = 0; at < count; at++) {
        struct instruction step;
        instruction_decode(code->set, code_at(code, seen[at].address), &step);
        uint64_t next[2];
        size_t ways = 0;
        if (step.flow == FLOW_JUMP)
            next[ways++] = seen[at].address + (uint64_t)(int64_t)step.distance;
        if (step.flow == FLOW_NEXT || (step.flow == FLOW_JUMP && step.conditional))
            next[ways++] = seen[at].address + step.size;
        while (ways--) {
            size_t known = 0;
            while (known < count && seen[known].address != next[ways])
                known++;
            if (known == 0) {
                loop->count = seen[at].depth + 1;
                for (size_t i = loop->count; i-- > 0; at = seen[at].before)
                    loop->instructions[i] = code_at(code, seen[at].address);
                return true;
            }
            if (known == count && count < SEARCH_LIMIT) {
                seen[count].address = next[ways];
                seen[count].before = at;
                seen[count++].depth = seen[at].depth + 1;
            }
        }
    }
    return false;
}

/* Whether any register's value depends on what the loop made of it in earlier turns, as that of a
 * counter or of a pointer along a list does. */
static bool makes_progress(const struct x86_step *steps, size_t count) {
    uint16_t sources[X86_REGISTERS] = {0}; /* the changing registers that each one depends on */
    for (size_t i = 0; i < count; i++)
        for (unsigned number = 0; number < X86_REGISTERS; number++)
            sources[number] |= (uint16_t)(steps[i].writes & 1U << number);
    for (size_t i = 0; i < count * count; i++) {
        const struct x86_step *step = &steps[i % count];
        unsigned reads = (step->clears ? 0U : step->reads) | step->address_registers;
        uint16_t from = 0;
        for (unsigned number = 0; number < X86_REGISTERS; number++)
            from |= reads & 1U << number ? sources[number] : 0;
        for (unsigned number = 0; number < X86_REGISTERS; number++)
            sources[number] = step->writes & 1U << number ? from : sources[number];
    }
    for (unsigned number = 0; number < X86_REGISTERS; number++)
        if (sources[number])
            return true;
    return false;
}

/* Without a pause, a loop spins if nothing but another thread's store can end it. */
static enum spin_kind judge_x86_64(const struct loop *loop, bool pauses) {
    if (!pauses && loop->count > LONGEST_PLAIN_LOOP)
        return SPIN_NONE;
    struct x86_step steps[SEARCH_LIMIT];
    unsigned accesses = 0;
    for (size_t i = 0; i < loop->count; i++) {
        steps[i] = x86_step_decode(loop->instructions[i]);
        if (!pauses && !steps[i].only_polls)
            return SPIN_NONE;
        accesses |= steps[i].site.flags;
    }
    if (pauses)
        return accesses & ACCESS_WRITES ? SPIN_ATTEMPT : SPIN_LOOP;
    if (!accesses || makes_progress(steps, loop->count))
        return SPIN_NONE;
    return accesses & ACCESS_WRITES ? SPIN_BARE_ATTEMPT : SPIN_LOOP;
}

enum spin_kind spin_kind_at(const struct arch *arch, struct span bytes, uint64_t offset) {
    if (arch->id == ARCH_ARMV7)
        return SPIN_NONE;
    struct code code = {.bytes = bytes,
                        .set = arch->id == ARCH_AARCH64 ? SET_A64
                               : arch->id == ARCH_X86   ? SET_X86
                                                        : SET_X86_64};
    /* A pause is slow, and an interrupt lands just after it, whatever loop it is in. */
    bool follows_pause = is_pause(&code, code_at(&code, offset - (code.set == SET_A64 ? 4U : 2U)));
    if (follows_pause || is_pause(&code, code_at(&code, offset)))
        return SPIN_LOOP;
    struct loop loop;
    if (!find_loop(&code, offset, &loop))
        return SPIN_NONE;
    bool pauses = false;
    for (size_t i = 0; i < loop.count; i++)
        pauses |= is_pause(&code, loop.instructions[i]);
    return code.set == SET_X86_64 ? judge_x86_64(&loop, pauses) : pauses ? SPIN_ATTEMPT : SPIN_NONE;
}

void mark_spin_loops(const struct module_symbols *symbols, const struct module_info *module,
                     struct names *names) {
    const struct arch *arch = module->kind == MODULE_FILE ? arch_by_name(module->arch) : NULL;
    struct span binary = module_symbols_binary(symbols);
    for (size_t i = 0; arch && binary.size && i < names->offsets.len; i++)
        names->offsets.items[i].spin = spin_kind_at(arch, binary, names->offsets.items[i].offset);
}
