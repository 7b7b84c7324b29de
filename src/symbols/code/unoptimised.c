/* Unoptimised code keeps every variable in the stack frame. So a large part of its instructions use
 * that, and no value stays in a register around a loop. Optimised code whose variables are all
 * volatile looks the same, but neither stores its arguments nor jumps where it could fall through.
 */
#include "symbols/code/unoptimised.h"

#include "base/text.h"
#include "symbols/code/x86_step.h"

enum {
    MOST_BYTES = 8192, /* of a function that are looked at */
    RBP = 6,
    RSP = 7,
    FRAME_REGISTERS = 1 << RBP | 1 << RSP,
    FIRST_ARGUMENTS = 1 << 5 | 1 << 4, /* rdi and rsi */
    CALLEE_SAVED = 1 << 3 | 0xf000,    /* rbx, and r12 to r15 */
    FRAME_USE_ONE_IN = 4,
};

static bool take_bytes(struct cursor *in, const char *bytes) {
    struct cursor ahead = *in;
    struct span next = cursor_take(&ahead, strlen(bytes));
    if (next.size != strlen(bytes) || memcmp(next.data, bytes, next.size) != 0)
        return false;
    *in = ahead;
    return true;
}

static struct span code_at(struct span code, uint64_t offset) {
    struct cursor in = cursor_at(code, offset);
    return cursor_take(&in, in.left);
}

/* A long NOP, by which an optimiser aligns a loop. */
static bool is_padding(struct span code) {
    struct cursor in = cursor_of(code);
    while (take_bytes(&in, "\x66") || take_bytes(&in, "\x2e"))
        continue;
    return take_bytes(&in, "\x0f\x1f");
}

/* Whether the straight code at `offset` uses a value that was in a register before it. */
static bool inherits_a_register(struct span code, uint64_t offset) {
    for (unsigned written = FRAME_REGISTERS;;) {
        struct x86_outline outline = x86_outline_decode(code_at(code, offset));
        struct x86_step step = x86_step_decode(code_at(code, offset));
        if (!outline.length || step.leaves)
            return false;
        if (((step.clears ? 0U : step.reads) | step.address_registers) & ~written)
            return true;
        written |= step.writes;
        offset += outline.length;
    }
}

bool code_is_unoptimised(struct span code, bool needs_frame_pointer) {
    code.size = code.size < MOST_BYTES ? code.size : MOST_BYTES;
    struct cursor in = cursor_of(code);
    take_bytes(&in, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    bool has_frame_pointer = take_bytes(&in, "\x55\x48\x89\xe5");
    if (needs_frame_pointer && !has_frame_pointer)
        return false;
    size_t count = 0, frame_uses = 0;
    bool is_in_entry = true, stores_argument = false, jumps = false;
    for (uint64_t offset = code.size - in.left; offset < code.size; count++) {
        struct span rest = code_at(code, offset);
        struct x86_outline outline = x86_outline_decode(rest);
        if (!outline.length)
            break;
        struct x86_step step = x86_step_decode(rest);
        offset += outline.length;
        if (is_padding(rest) || (outline.jumps && outline.distance < 0 &&
                                 inherits_a_register(code, offset + (uint64_t)outline.distance)))
            return false;
        /* gcc borrows those registers within a statement. LLVM has no use for them. */
        if (!has_frame_pointer && (step.reads | step.writes) & CALLEE_SAVED)
            return false;
        bool uses_frame = step.site.kind == SITE_OPERAND && !step.site.moves_base &&
                          step.site.index == NO_REGISTER &&
                          step.site.base == (has_frame_pointer ? RBP : RSP);
        frame_uses += uses_frame;
        is_in_entry &= !step.leaves && !(step.writes & FIRST_ARGUMENTS);
        stores_argument |= is_in_entry && uses_frame && step.reads & FIRST_ARGUMENTS;
        jumps |=
            outline.jumps && !step.is_branch && offset + (uint64_t)outline.distance < code.size;
    }
    return (stores_argument || jumps) && frame_uses * FRAME_USE_ONE_IN >= count;
}

static bool is_rust(const struct names *names, const struct named_function *function) {
    const char *name = interned(&names->strings, function->name);
    return function->file ? text_ends_with(interned(&names->strings, function->file), ".rs")
                          : strstr(name, "::") && !strchr(name, '(');
}

void mark_unoptimised(const struct module_symbols *symbols, const struct module_info *module,
                      struct names *names) {
    const struct arch *arch = module->kind == MODULE_FILE ? arch_by_name(module->arch) : NULL;
    if (!arch || arch->id != ARCH_X86_64)
        return;
    vec_for_each (function, &names->functions) {
        struct cursor in = cursor_at(module_symbols_binary(symbols), function->start);
        struct span code = cursor_take(&in, function->size);
        if (code.size && code_is_unoptimised(code, !is_rust(names, function)))
            function->flags |= FUNCTION_UNOPTIMISED;
    }
}
