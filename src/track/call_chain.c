#include "track/call_chain.h"

#include "unwind/direct_calls.h"
#include "unwind/precise.h"

struct user_chain call_chain_user_side(const struct perf_sample *sample) {
    struct cursor chain = cursor_of(sample->callchain);
    while (chain.left) {
        uint64_t marker = cursor_u64(&chain);
        if (marker == CONTEXT_USER_DEFERRED)
            return (struct user_chain){.is_deferred = true};
        if (marker == (uint64_t)PERF_CONTEXT_USER)
            break;
    }
    uint64_t pc = cursor_u64(&chain);
    return (struct user_chain){.pc = pc, .callers = {chain.at, chain.left}};
}

static bool is_root(const struct chain_walk *walk, const struct frame *frame, uint64_t address) {
    if (!frame->module || !frame->module->image)
        return false;
    const struct arch *arch = image_arch(frame->module->image);
    struct capture capture = {
        .arch = arch, .pc = address, .known = UINT64_C(1) << arch->pc | UINT64_C(1) << arch->sp};
    capture.registers[arch->pc] = address;
    struct frame again;
    return unwind(&capture, walk->space, walk->rules, &again, 1).end == STACK_WHOLE;
}

/* Makes the instruction that a precise event named the leaf, in place of that of the interrupt.
 * Without the code, nothing tells whether they are in one function. */
static struct walk undo_skid(struct chain_walk chain, uint64_t ip, struct walk walk) {
    struct frame leaf = frame_at(chain.space, ip);
    uint64_t start, end;
    if (precise_adopt(leaf, chain.frames, chain.cap, &walk))
        return walk;
    chain.frames[0] = leaf;
    return function_around(&leaf, &start, &end) ? (struct walk){.count = 1, .end = STACK_MOVED_ON}
                                                : walk;
}

struct walk call_chain_walk(const struct perf_sample *sample, struct chain_walk walk) {
    struct user_chain user = call_chain_user_side(sample);
    bool in_kernel = walk.count > 0;
    /* A kernel thread has no user side. */
    if (!user.pc && in_kernel)
        return (struct walk){walk.count, !sample->has_user_chain ? STACK_NOT_ASKED
                                         : user.is_deferred      ? STACK_NOT_CAPTURED
                                                                 : STACK_WHOLE};
    uint64_t address = user.pc ?: sample->ip;
    /* During an exec, the chain is that of a program that no longer exists. */
    if (in_kernel && !address_space_find(walk.space, address))
        return (struct walk){walk.count, STACK_NO_MAPPING};
    bool has_skid = !in_kernel && sample->ip && sample->ip != address;
    walk.frames[walk.count++] = frame_at(walk.space, address);
    for (struct cursor chain = cursor_of(user.callers); chain.left && walk.count < walk.cap;) {
        uint64_t call = cursor_u64(&chain) - 1;
        struct frame frame = frame_at(walk.space, call);
        /* Where the frame pointer was an ordinary register, the kernel went on through garbage. */
        if (!frame.module)
            break;
        walk.frames[walk.count++] = frame;
        address = call;
    }
    struct walk walked = {walk.count, is_root(&walk, &walk.frames[walk.count - 1], address)
                                          ? STACK_WHOLE
                                      : !sample->has_user_chain        ? STACK_NOT_ASKED
                                      : walk.count >= walk.chain_limit ? STACK_TOO_DEEP
                                                                       : STACK_FRAME_POINTERS};
    return has_skid ? undo_skid(walk, sample->ip, walked) : walked;
}
