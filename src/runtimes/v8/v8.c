/* V8 keeps its frames on the thread's own stack, so the kernel's copy has them as they were at the
 * sample. Below the saved frame pointer each has a mark of its type or, if it is a function's, the
 * context and the closure. What those words and the return addresses mean is read later. */
#include "runtimes/v8/v8.h"

#include "runtimes/v8/cache.h"
#include "runtimes/v8/landmarks.h"
#include "runtimes/v8/prologue.h"
#include "runtimes/v8/wasm.h"
#include "track/jit/jit_symbols.h"

#include <errno.h>

#define UNKNOWN_NAME "[unknown JavaScript]"
#define REGEXP_NAME "[regular expression]"
#define STUB_NAME "[stub]"
#define WASM_NAME "[WebAssembly]"

enum {
    /* Bytes below the frame pointer. */
    FRAME_MARK = 8,
    FRAME_CLOSURE = 16, /* or WebAssembly's instance */
    FRAME_BYTECODE = 32,
    FRAME_OFFSET = 40,
    FRAME_FEEDBACK = 48,

    /* DWARF's numbers of the registers that V8 keeps these in. */
    CLOSURE_REGISTER = 5,
    OFFSET_REGISTER = 9,
    BYTECODE_REGISTER = 12,

    BUILTIN_ALIGNMENT = 32,
    /* A regular expression is among the arguments of its code, or in its caller's frame. */
    REGEXP_SEARCH_WORDS = 24,
};

struct v8 {
    struct v8_cache cache;
    struct v8_wasm wasm;
    struct block_cache blocks;
    bool was_probed, is_unreadable;

    /* Of the walk at hand. */
    bool has_begun, has_function;
    uint64_t framed_sp; /* where the last step out of a frame led; the caller has a frame too */
    uint64_t live_bytecode, live_offset; /* in the registers of a bytecode's handler */
};

/* The frame that the walker is at. */
struct step {
    struct runtime *runtime;
    struct v8 *v8;
    struct walker *walker;
    struct hook_frames *frames;
    const struct mapping *mapping;
    uint64_t address; /* of the interrupted instruction, or within the call */
    uint64_t fp;
    bool is_interrupted;
};

static bool claims(const struct image *image, const char *path) {
    return v8_is_in(image);
}

static void *study(const struct image *image) {
    return v8_build_new(image);
}

static void forget(void *build) {
    v8_build_free(build);
}

static void *open_v8(struct runtime *runtime, const struct runtime *parent) {
    const struct v8_build *build = runtime->study;
    struct v8 *v8 = memory_new(1, sizeof *v8);
    v8->cache.heap = (struct v8_heap){
        .runtime = runtime, .build = build, .layout = &build->layout, .blocks = &v8->blocks};
    return v8;
}

static void close_v8(struct runtime *runtime) {
    struct v8 *v8 = runtime->state;
    v8_cache_clear(&v8->cache);
    v8_wasm_free(&v8->wasm);
    block_cache_free(&v8->blocks);
    free(v8);
}

/* The kernel lets a user sample a process more often than it lets them read its memory. */
static void probe(struct runtime *runtime, struct v8 *v8) {
    const struct v8_build *build = runtime->study;
    uint32_t version;
    v8->was_probed = true;
    if (build->problem) {
        runtime_note(runtime, build->problem,
                     "run it as: node --perf-basic-prof --interpreted-frames-native-stack");
    } else if (!runtime_read(runtime, runtime->bias + build->version_address, &version,
                             sizeof version) &&
               errno == EPERM) {
        v8->is_unreadable = true;
        runtime_note(runtime,
                     "JavaScript has only native frames: Scorch may not read Node's memory",
                     "start the program with scorch record, or attach as root");
    }
}

/* 0 for a word that was not copied, or that the function has yet to push. */
static uint64_t word_at(const struct step *step, uint64_t address) {
    uint64_t word = 0;
    if (walker_holds(step->walker, address))
        walker_read(step->walker, address, &word);
    return word;
}

static uint64_t slot(const struct step *step, uint64_t depth) {
    return word_at(step, step->fp - depth);
}

static bool is_marked(const struct step *step, int32_t type) {
    return slot(step, FRAME_MARK) == (uint64_t)type << 1;
}

static bool is_of_function(const struct step *step) {
    return v8_is_object(slot(step, FRAME_MARK)) && v8_is_object(slot(step, FRAME_CLOSURE));
}

static struct v8_clues clues_of(const struct step *step) {
    if (!is_of_function(step))
        return (struct v8_clues){0};
    return (struct v8_clues){.closure = slot(step, FRAME_CLOSURE),
                             .feedback = {slot(step, FRAME_OFFSET), slot(step, FRAME_FEEDBACK)}};
}

static void add(const struct step *step, struct frame frame) {
    if (step->frames->len < step->frames->room)
        step->frames->items[step->frames->len++] = frame;
}

static void add_named(const struct step *step, const char *name) {
    add(step, runtime_frame(step->runtime, (struct runtime_place){.name = name}));
}

static void add_native(const struct step *step) {
    struct frame frame = frame_at(step->walker->space, step->address);
    frame.sp = step->walker->sp;
    add(step, frame);
}

static void add_code(const struct step *step, struct v8_code *code, uint32_t offset) {
    v8_code_frames(code, offset, step->runtime, step->frames);
    step->v8->has_function = true;
}

/* The interpreter counts offsets from the tagged address of the bytecode's object. */
static uint32_t bytecode_offset(const struct step *step, const struct v8_code *code,
                                uint64_t from_object) {
    uint64_t offset = from_object + 1 - (uint64_t)step->v8->cache.heap.layout->bytecode_data;
    return offset < code->end - code->start ? (uint32_t)offset : V8_NO_OFFSET;
}

static void add_interpreted(const struct step *step) {
    struct v8 *v8 = step->v8;
    struct v8_clues clues = clues_of(step);
    uint64_t bytecode = slot(step, FRAME_BYTECODE);
    struct v8_code *code = v8_cache_bytecode(&v8->cache, bytecode, &clues);
    if (!code) {
        if (bytecode)
            add_named(step, UNKNOWN_NAME);
        return;
    }
    /* A handler writes the offset to the frame only before it calls something. */
    uint32_t offset = !v8->has_function && v8->live_bytecode == bytecode
                          ? bytecode_offset(step, code, v8->live_offset)
                          : V8_NO_OFFSET;
    if (offset == V8_NO_OFFSET)
        offset = bytecode_offset(step, code, (uint64_t)v8_integer(slot(step, FRAME_OFFSET)));
    add_code(step, code, offset);
}

/* Builtins that enter and leave a function run in that function's frame. Those of the standard
 * library have frames of the same shape, where the slot of the bytecode may hold a stale word. */
static void add_borrowed(const struct step *step) {
    struct v8_cache *cache = &step->v8->cache;
    uint64_t bytecode = slot(step, FRAME_BYTECODE);
    struct v8_clues clues = clues_of(step);
    if (!clues.closure || !v8_is_object(bytecode))
        return;
    uint64_t shared = v8_field(&cache->heap, clues.closure, cache->heap.layout->closure_shared);
    if (v8_function_bytecode(&cache->heap, shared) != bytecode)
        return;
    struct v8_code *code = v8_cache_bytecode(cache, bytecode, &clues);
    if (code)
        add_code(step, code, V8_NO_OFFSET);
}

static bool is_in_interpreter(const struct step *step) {
    uint8_t room[16];
    return !step->is_interrupted &&
           v8_returns_to_interpreter(
               v8_code_at(step->runtime, step->walker->space, step->walker->pc, room, sizeof room));
}

static enum hook_result stop(const struct step *step, enum stack_end end) {
    walker_stop(step->walker, end);
    return HOOK_STOPPED;
}

static enum hook_result leave_frame(const struct step *step) {
    struct walker *walker = step->walker;
    uint64_t outer_fp, return_address;
    if (step->fp % V8_WORD || step->fp < walker->sp)
        return stop(step, STACK_IN_FLUX);
    if (!walker_read(walker, step->fp, &outer_fp) ||
        !walker_read(walker, step->fp + V8_WORD, &return_address))
        return HOOK_STOPPED;
    step->v8->framed_sp = step->fp + 2 * (uint64_t)V8_WORD;
    walker_return_with_fp(walker, return_address, step->v8->framed_sp, outer_fp);
    return HOOK_STEPPED;
}

static enum hook_result leave(const struct step *step, struct v8_prologue prologue) {
    struct walker *walker = step->walker;
    if (prologue.state == V8_HAS_FRAME)
        return leave_frame(step);
    if (prologue.state == V8_LOST || (!step->is_interrupted && prologue.caller_sp <= walker->sp))
        return stop(step, STACK_IN_FLUX);
    /* While arguments are moved, the caller's stack pointer is only roughly known. */
    uint64_t sp = prologue.caller_sp < walker->sp ? walker->sp : prologue.caller_sp;
    walker_return_with_fp(walker, prologue.return_address, sp < step->fp ? sp : step->fp, step->fp);
    return HOOK_STEPPED;
}

/* The deoptimiser builds frames that return to the first instruction of a builtin. */
static bool is_planted(const struct step *step) {
    if (step->is_interrupted || step->walker->pc % BUILTIN_ALIGNMENT)
        return false;
    enum site_kind kind = walker_site_of(step->walker, step->walker->pc);
    return kind != SITE_DIRECT_CALL && kind != SITE_INDIRECT_CALL;
}

static enum hook_result step_builtin(struct step *step) {
    struct v8 *v8 = step->v8;
    struct walker *walker = step->walker;
    bool was_planted = is_planted(step);
    step->address += was_planted;
    add_native(step);
    if (was_planted || is_in_interpreter(step)) {
        if (!v8->is_unreadable && is_of_function(step))
            add_interpreted(step);
        return leave_frame(step);
    }
    if (!step->is_interrupted && walker->sp == v8->framed_sp &&
        (v8->has_function || v8->is_unreadable || !is_of_function(step)))
        return leave_frame(step);
    struct v8_prologue prologue = v8_prologue_at(step->runtime, walker);
    if (prologue.state == V8_HAS_FRAME && !v8->is_unreadable)
        add_borrowed(step);
    if (prologue.state == V8_FRAMELESS && step->is_interrupted &&
        walker_register(walker, OFFSET_REGISTER, &v8->live_offset))
        walker_register(walker, BYTECODE_REGISTER, &v8->live_bytecode);
    return leave(step, prologue);
}

static void add_regexp(const struct step *step, struct v8_code *code) {
    struct v8_cache *cache = &step->v8->cache;
    for (uint64_t i = 0; code && !code->calls.len && i < REGEXP_SEARCH_WORDS; i++)
        v8_code_name_regexp(&cache->heap, &cache->sources, code,
                            word_at(step, step->fp + (2 + i) * V8_WORD));
    if (code && code->calls.len)
        add_code(step, code, V8_NO_OFFSET);
    else
        add_named(step, REGEXP_NAME);
}

/* When V8 discards code that is on the stack, it makes its calls return to the start of an exit. A
 * return address after an exit is that of the deoptimiser itself. */
static void add_compiled(const struct step *step, struct v8_code *code) {
    uint32_t offset = (uint32_t)(step->walker->pc - code->start);
    bool is_exit = offset >= code->exits_from;
    if (step->is_interrupted)
        add_code(step, code, offset);
    else if (is_exit && !step->v8->has_function)
        add_code(step, code, V8_NO_OFFSET);
    else if (!v8_code_return_frames(code, offset, step->runtime, step->frames))
        add_code(step, code, is_exit ? offset : offset - 1);
    step->v8->has_function = true;
}

static struct v8_code *find_code(const struct step *step, struct v8_prologue prologue) {
    struct v8_clues clues = prologue.state == V8_HAS_FRAME ? clues_of(step) : (struct v8_clues){0};
    if (step->is_interrupted)
        walker_register(step->walker, CLOSURE_REGISTER, &clues.callee);
    return v8_cache_code(&step->v8->cache, step->address, step->mapping->start, &clues);
}

static enum hook_result step_wasm(const struct step *step, struct v8_prologue prologue) {
    struct v8 *v8 = step->v8;
    struct frame frame;
    if (v8_wasm_find(&v8->wasm, &v8->cache, slot(step, FRAME_CLOSURE), step->address, &frame))
        add(step, frame);
    else
        add_named(step, WASM_NAME);
    return leave(step, prologue);
}

static enum hook_result step_generated(const struct step *step) {
    const struct v8_layout *layout = step->v8->cache.heap.layout;
    struct walker *walker = step->walker;
    struct v8_prologue prologue = {.state = V8_HAS_FRAME};
    if (step->is_interrupted)
        prologue = v8_prologue_at(step->runtime, walker);
    else if (!walker_holds(walker, step->fp) && step->fp > walker->sp)
        return leave_frame(step);
    bool has_frame = prologue.state == V8_HAS_FRAME;
    bool is_wasm = is_marked(step, layout->wasm_frame);
    if (is_wasm && has_frame)
        return step_wasm(step, prologue);

    struct v8_code *code = find_code(step, prologue);
    if (code && code->kind == V8_BASELINE) {
        /* Its first call builds its frame, and its last jump leaves it. */
        has_frame = !step->is_interrupted || step->address - code->start >= code->frame_from;
        prologue = (struct v8_prologue){.state = has_frame ? V8_HAS_FRAME : V8_FRAMELESS,
                                        .return_address = word_at(step, walker->sp),
                                        .caller_sp = walker->sp + V8_WORD};
    }
    if (code && code->kind != V8_OTHER) {
        /* With --perf-prof, the machine code is recorded too, and can be annotated. */
        const struct jit_symbols *dump = tracked(step->mapping->module)->jit;
        if (dump && jit_symbols_have_code(dump))
            add_native(step);
        add_compiled(step, code);
    } else if (has_frame && is_marked(step, layout->regexp_frame)) {
        add_regexp(step, code);
    } else if (code && code->calls.len) {
        add_code(step, code, V8_NO_OFFSET);
    } else if (is_in_interpreter(step)) { /* a copy of it */
        add_interpreted(step);
    } else if (!code && is_wasm) {
        return step_wasm(step, prologue);
    } else if (!code && is_of_function(step)) {
        if (has_frame)
            add_borrowed(step);
        if (!step->frames->len)
            add_named(step, UNKNOWN_NAME);
    } else if (code || slot(step, FRAME_MARK) / 2 - 1 < UINT8_MAX) {
        /* A stub between two frames has no name that would tell anything. */
        if (step->is_interrupted)
            add_named(step, STUB_NAME);
    } else {
        return HOOK_DECLINED;
    }
    return leave(step, prologue);
}

static enum hook_result step_v8(struct runtime *runtime, const struct perf_sample *sample,
                                struct walker *walker, struct hook_frames *frames) {
    const struct v8_build *build = runtime->study;
    struct v8 *v8 = runtime->state;
    if (!v8->was_probed)
        probe(runtime, v8);
    if (build->problem || walker->on_chain || walker->arch->id != ARCH_X86_64)
        return HOOK_DECLINED;
    struct step step = {.runtime = runtime,
                        .v8 = v8,
                        .walker = walker,
                        .frames = frames,
                        .is_interrupted = walker->arrival == ARRIVAL_INTERRUPT};
    if (!v8->has_begun)
        v8_cache_begin(&v8->cache, sample->time);
    if (!v8->has_begun || step.is_interrupted) {
        v8->has_begun = true;
        v8->has_function = false;
        v8->framed_sp = v8->live_bytecode = 0;
    }

    step.address = walker->pc - !step.is_interrupted;
    step.mapping = address_space_find(walker->space, step.address);
    if (!step.mapping)
        return HOOK_DECLINED;
    uint64_t offset = step.address - step.mapping->start + step.mapping->offset;
    bool is_builtin = step.mapping->module == &runtime->module->module &&
                      offset >= build->builtins_start && offset < build->builtins_end;
    bool is_generated = step.mapping->module->kind == MODULE_ANONYMOUS && !v8->is_unreadable;
    if (!(is_builtin || is_generated) || !walker_register(walker, walker->arch->fp, &step.fp))
        return HOOK_DECLINED;
    return is_builtin ? step_builtin(&step) : step_generated(&step);
}

static void finish_stack(struct runtime *runtime, struct sample_stack *stack) {
    const struct v8_build *build = runtime->study;
    struct v8 *v8 = runtime->state;
    if (!v8->has_begun)
        return;
    v8->has_begun = false;
    v8_cache_end(&v8->cache, stack->sample->tid, v8_landmarks_mark(build, runtime, stack));
}

const struct runtime_type v8_runtime = {
    .module_name = "[javascript]",
    .reads_late = true,
    .claims = claims,
    .study = study,
    .forget = forget,
    .open = open_v8,
    .close = close_v8,
    .step = step_v8,
    .finish_stack = finish_stack,
};
