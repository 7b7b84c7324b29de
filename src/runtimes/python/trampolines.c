#include "runtimes/python/trampolines.h"

#include "unwind/walker.h"

enum {
    FRAME_SIZE = 16, /* in each kind, with the return address in its upper half */
    PATTERN_SIZE = 8,
};

/* Each kind by its call of the evaluator and the code after that. */
static const struct trampoline {
    enum arch_id arch;
    uint8_t code[PATTERN_SIZE], size, call_size;
    bool saves_fp;
} kinds[] = {
    /* call *%rcx; add $8, %rsp; ret */
    {.arch = ARCH_X86_64,
     .code = {0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3},
     .size = 7,
     .call_size = 2},
    /* call *%rcx; pop %rbp; ret */
    {.arch = ARCH_X86_64,
     .code = {0xff, 0xd1, 0x5d, 0xc3},
     .size = 4,
     .call_size = 2,
     .saves_fp = true},
    /* blr x3; ldp x29, x30, [sp], #16 */
    {.arch = ARCH_AARCH64,
     .code = {0x60, 0x00, 0x3f, 0xd6, 0xfd, 0x7b, 0xc1, 0xa8},
     .size = 8,
     .call_size = 4,
     .saves_fp = true},
};

/* A mapping of trampolines holds nothing else. The answer is kept, since the process may have ended
 * by the time that its last samples are walked. */
static const struct trampoline *kind_at(trampoline_map *known, const struct runtime *runtime,
                                        const struct walker *walker, uint64_t mapping_start) {
    bool is_new;
    struct map_entry *entry = map_insert(known, mapping_start, &is_new);
    for (size_t i = 0; is_new && i < ARRAY_LEN(kinds); i++) {
        uint8_t code[PATTERN_SIZE];
        if (kinds[i].arch == walker->arch->id &&
            runtime_read(runtime, walker->pc - kinds[i].call_size, code, kinds[i].size) &&
            memcmp(code, kinds[i].code, kinds[i].size) == 0)
            entry->value = i + 1;
    }
    return entry->value ? &kinds[entry->value - 1] : NULL;
}

/* One that is the leaf is left to the unwinder, which reads its instructions. */
enum hook_result trampolines_step(trampoline_map *known, const struct runtime *runtime,
                                  struct walker *walker, struct hook_frames *frames) {
    const struct mapping *mapping = walker->mapping;
    if (!mapping || walker->pc < mapping->start || walker->pc >= mapping->end)
        mapping = address_space_find(walker->space, walker->pc);
    if (!mapping || mapping->module->kind != MODULE_ANONYMOUS ||
        walker->arrival == ARRIVAL_INTERRUPT || walker->on_chain || walker->sp_is_lower_bound)
        return HOOK_DECLINED;
    const struct trampoline *kind = kind_at(known, runtime, walker, mapping->start);
    if (!kind)
        return HOOK_DECLINED;
    if (frames)
        frames->items[frames->len++] = frame_at(walker->space, walker->pc - 1);
    uint64_t fp, return_address;
    if (!walker_read(walker, walker->sp, &fp) ||
        !walker_read(walker, walker->sp + FRAME_SIZE / 2, &return_address))
        return HOOK_STOPPED;
    if (kind->saves_fp) {
        walker_settle(walker);
        walker->registers[walker->arch->fp] = fp;
        walker->known |= UINT64_C(1) << walker->arch->fp;
    }
    walker_return(walker, return_address, walker->sp + FRAME_SIZE);
    return HOOK_STEPPED;
}
