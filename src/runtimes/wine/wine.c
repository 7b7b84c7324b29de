/* A dispatcher in ntdll.so saves the registers of Windows code in a frame at the base of the other
 * stack, and switches to it. Its own unwind tables are wrong for parts of that. A sample there
 * holds the saved registers, and so the function that made the call. That function's callers are on
 * a stack that the kernel did not copy; see callers.h. */
#include "runtimes/wine/wine.h"

#include "image/symbols.h"
#include "runtimes/wine/callers.h"
#include "unwind/walker.h"

/* The places in a dispatcher's frame. */
enum {
    FRAME_ALIGNMENT = 64,
    SAVED_PC = 0x70,
    SAVED_CODE_SEGMENT = 0x78,
    SAVED_SP = 0x88,
    SAVED_FP = 0x98,
    USER_CODE_SEGMENT = 0x33,
    RCX = 2, /* DWARF's number */
};

static const struct {
    uint8_t number, place;
} saved_registers[] = {{3, 0x08},  {4, 0x20},  {5, 0x28},  {6, SAVED_FP},
                       {12, 0x50}, {13, 0x58}, {14, 0x60}, {15, 0x68}};

enum dispatcher {
    SYSTEM_CALLS,
    LIBRARY_CALLS,
    DISPATCHERS,
};

/* Each is exported for debuggers, and lies within its dispatcher. */
static const char *const landmarks[DISPATCHERS] = {
    [SYSTEM_CALLS] = "__wine_syscall_dispatcher_prolog_end",
    [LIBRARY_CALLS] = "__wine_unix_call_dispatcher_prolog_end",
};

struct wine {
    struct {
        uint64_t start, end; /* in the process */
    } dispatchers[DISPATCHERS];
    struct wine_callers *callers;
    /* Where the last walk ended, if that was at a dispatcher on its own stack. */
    bool has_call;
    struct wine_call call;
};

static bool claims(const struct image *image, const char *path) {
    struct image_symbol symbol;
    return image_arch(image)->id == ARCH_X86_64 &&
           image_find_export(image, landmarks[SYSTEM_CALLS], &symbol);
}

static void *open_wine(struct runtime *runtime, const struct runtime *parent) {
    struct image *image = runtime->module->module.image;
    if (!image)
        return NULL;
    struct wine *wine = memory_new(1, sizeof *wine);
    for (size_t i = 0; i < DISPATCHERS; i++) {
        struct image_symbol symbol;
        uint64_t start, end;
        if (image_find_export(image, landmarks[i], &symbol) &&
            image_function_range(image, symbol.address, &start, &end)) {
            wine->dispatchers[i].start = start + runtime->bias;
            wine->dispatchers[i].end = end + runtime->bias;
        }
    }
    wine->callers = wine_callers_new();
    return wine;
}

static void close_wine(struct runtime *runtime) {
    struct wine *wine = runtime->state;
    wine_callers_free(wine->callers);
    free(wine);
}

static bool read_copied(struct walker *walker, uint64_t address, uint64_t *word) {
    return walker_holds(walker, address) && walker_read(walker, address, word);
}

/* False unless the copy has a dispatcher's frame at `frame`. */
static bool read_frame(struct walker *walker, uint64_t frame, struct wine_call *call) {
    struct capture *windows = &call->registers;
    call->saved_pc_address = frame + SAVED_PC;
    const struct arch *arch = walker->arch;
    uint64_t segment;
    *windows = (struct capture){.arch = arch, .known = UINT64_C(1) << arch->sp};
    if (frame % FRAME_ALIGNMENT || !read_copied(walker, frame + SAVED_CODE_SEGMENT, &segment) ||
        (uint16_t)segment != USER_CODE_SEGMENT ||
        !read_copied(walker, frame + SAVED_PC, &windows->pc) ||
        !read_copied(walker, frame + SAVED_SP, &windows->registers[arch->sp]))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(saved_registers); i++) {
        uint8_t number = saved_registers[i].number;
        if (read_copied(walker, frame + saved_registers[i].place, &windows->registers[number]))
            windows->known |= UINT64_C(1) << number;
    }
    return address_space_find(walker->space, windows->pc);
}

/* Which register leads to the frame depends on the dispatcher, and on how far it has got. */
static bool find_frame(struct walker *walker, struct wine_call *call) {
    uint64_t fp, rcx;
    return (walker_register(walker, walker->arch->fp, &fp) &&
            read_frame(walker, fp - SAVED_FP, call)) ||
           read_frame(walker, walker->sp, call) ||
           (walker->arrival == ARRIVAL_INTERRUPT && walker_register(walker, RCX, &rcx) &&
            read_frame(walker, rcx, call));
}

/* The dispatcher of system calls is still on the stack of Windows, or is back on it. It keeps the
 * address in the stub that called it elsewhere. But a stub has no frame, so the address in the
 * stub's caller is on top of the stack, or under one word of the dispatcher's own. */
static bool return_past_stub(struct walker *walker) {
    uint64_t fp = 0, rcx = 0, word;
    bool keeps_fp = walker_register(walker, walker->arch->fp, &fp) &&
                    walker_register(walker, RCX, &rcx) && fp != rcx + SAVED_FP;
    for (uint64_t slot = walker->sp; slot <= walker->sp + sizeof word; slot += sizeof word) {
        enum site_kind kind = walker_site_in_slot(walker, slot, &word);
        if (kind != SITE_DIRECT_CALL && kind != SITE_INDIRECT_CALL)
            continue;
        walker_return_with_fp(walker, word, slot + sizeof word, fp);
        walker->known = keeps_fp ? walker->known : 0;
        return true;
    }
    return false;
}

static enum hook_result step(struct runtime *runtime, const struct perf_sample *sample,
                             struct walker *walker, struct hook_frames *frames) {
    struct wine *wine = runtime->state;
    bool interrupted = walker->arrival == ARRIVAL_INTERRUPT;
    uint64_t address = walker->pc - !interrupted;
    enum dispatcher dispatcher = 0;
    while (dispatcher < DISPATCHERS && (address < wine->dispatchers[dispatcher].start ||
                                        address >= wine->dispatchers[dispatcher].end))
        dispatcher++;
    wine->has_call = false;
    if (dispatcher == DISPATCHERS || walker->on_chain || walker->arch->id != ARCH_X86_64)
        return HOOK_DECLINED;

    struct frame *frame = &frames->items[frames->len++];
    *frame = frame_at(walker->space, address);
    frame->into_function = (uint32_t)(address - wine->dispatchers[dispatcher].start + 1);
    frame->sp = walker->sp;
    wine->has_call = find_frame(walker, &wine->call);
    if (wine->has_call) {
        uint64_t used = walker->sp - walker->stack_address;
        wine->call.other_stack = walker->stack;
        wine->call.other_stack.size = used < walker->stack.size ? (size_t)used : 0;
        wine->call.other_sp = walker->stack_address;
    } else if (interrupted && dispatcher == SYSTEM_CALLS && return_past_stub(walker)) {
        return HOOK_STEPPED;
    }
    walker_stop(walker, STACK_ELSEWHERE);
    return HOOK_STOPPED;
}

static void finish_stack(struct runtime *runtime, struct sample_stack *stack) {
    struct wine *wine = runtime->state;
    if (wine->has_call && stack->walk.end == STACK_ELSEWHERE)
        wine_callers_append(wine->callers, runtime, stack, &wine->call);
    else
        wine_callers_learn(wine->callers, stack->frames, stack->walk.count);
    wine->has_call = false;
}

const struct runtime_type wine_runtime = {
    .module_name = "[wine]",
    .reads_late = true,
    .claims = claims,
    .open = open_wine,
    .close = close_wine,
    .step = step,
    .finish_stack = finish_stack,
};
