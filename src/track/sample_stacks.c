#include "track/sample_stacks.h"

#include "base/file.h"
#include "recording/raw_stack.h"
#include "track/call_chain.h"
#include "track/jit_symbols.h"
#include "track/kernel_symbols.h"
#include "track/replay.h"
#include "unwind/lost_fp.h"
#include "unwind/precise.h"

#include <sys/prctl.h>
#include <sys/uio.h>

enum {
    KERNEL_DEPTH_LIMIT = 1024,
    RECENT_STACKS = 8,
    CODE_AHEAD = 128,
};

struct step {
    const struct module *module;
    uint64_t offset;
    uint32_t stack;
};

/* A thread's next stack mostly begins as its last did, and that part needs no look-up. */
struct recent_stack {
    enum stack_end root;
    VEC(struct step) steps; /* from the root */
};

struct sample_stacks {
    struct modules *modules;
    struct tracker_options options;
    struct rule_cache *rules;
    struct tracked_module *kernel, *unknown;
    struct kernel_symbols *kernel_symbols;
    size_t kernel_depth_limit;
    unsigned vector_bytes;
    struct frame *frames; /* of the sample at hand, leaf first */
    struct recent_stack recent[RECENT_STACKS];
};

/* The kernel gives SVE's length only with samples of hardware counters. Programs inherit it, and
 * hardly ever change it, so the recorder's own serves for all. */
static unsigned own_vector_bytes(void) {
    int setting = prctl(PR_SVE_GET_VL, 0, 0, 0, 0);
    return setting < 0 ? 0 : (unsigned)setting & PR_SVE_VL_LEN_MASK;
}

struct sample_stacks *sample_stacks_new(struct modules *modules,
                                        const struct tracker_options *options) {
    struct sample_stacks *stacks = memory_new(1, sizeof *stacks);
    const struct replay *replay = options->replay;
    long long depth = replay ? (long long)replay->chain_limit
                             : file_read_number("/proc/sys/kernel/perf_event_max_stack", 127);
    *stacks = (struct sample_stacks){
        .modules = modules,
        .options = *options,
        .rules = rule_cache_new(),
        .kernel = modules_add(modules, MODULE_KERNEL, "[kernel]"),
        .unknown = modules_add(modules, MODULE_UNKNOWN, "[unknown]"),
        .kernel_symbols = kernel_symbols_new(modules->writer),
        .kernel_depth_limit =
            depth > 0 && depth < KERNEL_DEPTH_LIMIT ? (size_t)depth : KERNEL_DEPTH_LIMIT,
        .vector_bytes = replay ? 0 : own_vector_bytes(),
        .frames = memory_resize(NULL, STACK_DEPTH_LIMIT, sizeof *stacks->frames),
    };
    stacks->kernel->build_id = replay ? replay->kernel_id : kernel_build_id();
    modules->kernel_table = kernel_symbols_mapping(stacks->kernel_symbols);
    return stacks;
}

void sample_stacks_free(struct sample_stacks *stacks) {
    for (size_t i = 0; i < RECENT_STACKS; i++)
        vec_free(&stacks->recent[i].steps);
    kernel_symbols_free(stacks->kernel_symbols);
    rule_cache_free(stacks->rules);
    free(stacks->frames);
    free(stacks);
}

static size_t add_kernel_frames(const struct sample_stacks *stacks,
                                const struct perf_sample *sample, struct frame *frames) {
    struct module *kernel = &stacks->kernel->module;
    struct cursor chain = cursor_of(sample->callchain);
    size_t count = 0;
    while (sample->in_kernel && chain.left && count < stacks->kernel_depth_limit) {
        uint64_t address = cursor_u64(&chain);
        if (address == (uint64_t)PERF_CONTEXT_USER || address == CONTEXT_USER_DEFERRED)
            break;
        if (address < (uint64_t)PERF_CONTEXT_MAX && address) {
            frames[count] = (struct frame){kernel, count ? address - 1 : address};
            count++;
        }
    }
    if (!count && sample->in_kernel)
        frames[count++] = (struct frame){kernel, sample->ip};
    return count;
}

static void keep_raw_stack(struct sample_stacks *stacks, const struct process *process,
                           const struct capture *capture, const struct sample *written) {
    struct raw_stack raw = {{written->time, written->cpu, written->event}, *capture};
    vec_for_each (mapping, &process->space.mappings)
        vec_push(&raw.mappings,
                 (struct raw_mapping){mapping->start, mapping->end, mapping->offset,
                                      modules_record(stacks->modules, tracked(mapping->module))});
    writer_raw_stack(stacks->modules->writer, &raw);
    vec_free(&raw.mappings);
}

/* No file holds what a JIT made. Empty for other code, and if the process cannot be read. */
static struct span read_generated_code(const struct address_space *space, uint32_t tid,
                                       const struct capture *capture, uint8_t code[CODE_AHEAD]) {
    const struct mapping *mapping =
        capture->arch->id == ARCH_X86_64 ? address_space_find(space, capture->pc) : NULL;
    if (!mapping || mapping->module->kind != MODULE_ANONYMOUS)
        return (struct span){0};
    struct iovec there = {(void *)(uintptr_t)capture->pc, CODE_AHEAD};
    ssize_t size = process_vm_readv((pid_t)tid, &(struct iovec){code, CODE_AHEAD}, 1, &there, 1, 0);
    return (struct span){code, size > 0 ? (size_t)size : 0};
}

/* In an exit or an exec, the kernel gives up a process's memory some time before it says so. */
static bool is_giving_up_memory(const struct sample_stacks *stacks, size_t kernel_frames) {
    for (size_t i = 0; i < kernel_frames; i++) {
        const char *name = kernel_symbols_name(stacks->kernel_symbols, stacks->frames[i].offset);
        if (strcmp(name, "do_exit") == 0 || strcmp(name, "begin_new_exec") == 0 ||
            strcmp(name, "flush_old_exec") == 0)
            return true;
    }
    return false;
}

static bool capture_sample(const struct sample_stacks *stacks, const struct perf_sample *sample,
                           size_t kernel_frames, struct capture *capture) {
    *capture = (struct capture){
        .stack = sample->stack,
        .stack_filled = sample->stack_filled,
        .in_kernel = kernel_frames > 0,
        .chain = call_chain_user_side(sample).callers,
    };
    if (sample->register_abi == PERF_SAMPLE_REGS_ABI_NONE ||
        !capture_set_registers(capture, stacks->options.kernel_arch,
                               sample->register_abi == PERF_SAMPLE_REGS_ABI_32,
                               sample->register_mask, sample->registers))
        return false;
    capture_assume_vector_length(capture, stacks->vector_bytes);
    return true;
}

/* For a sample in the kernel without user registers. That is a kernel thread, or a process that
 * has given up its memory; or an NMI came while the kernel was saving or restoring them. */
static bool has_user_side(const struct sample_stacks *stacks, const struct process *process,
                          const struct perf_sample *sample, size_t kernel_frames) {
    if (sample->has_user_chain)
        return call_chain_user_side(sample).pc;
    return process->space.mappings.len && !is_giving_up_memory(stacks, kernel_frames);
}

static struct walk walk_uncaptured(const struct address_space *space,
                                   const struct perf_sample *sample, struct frame *frames,
                                   size_t kernel_frames, bool has_user_side) {
    enum stack_end cut = sample->has_user_fields ? STACK_NOT_CAPTURED : STACK_NOT_ASKED;
    if (kernel_frames)
        return (struct walk){kernel_frames,
                             sample->has_user_fields && !has_user_side ? STACK_WHOLE : cut};
    frames[0] = frame_at(space, sample->ip ?: call_chain_user_side(sample).pc);
    return (struct walk){1, cut};
}

static struct walk walk_captured(const struct perf_sample *sample, struct capture *capture,
                                 const struct address_space *space, struct rule_cache *rules,
                                 struct frame *frames, size_t kernel_frames) {
    uint64_t interrupt = call_chain_user_side(sample).pc;
    /* Without its fix-up, a precise event gives the instruction after the one that it means, which
     * fits the registers of the event but not those of the interrupt. */
    if (!kernel_frames && sample->ip &&
        (sample->is_precise || (interrupt && interrupt != sample->ip))) {
        capture->pc = sample->ip;
        return unwind_precise(capture, interrupt, space, rules, frames, STACK_DEPTH_LIMIT);
    }
    bool has_only_sp_and_pc =
        __builtin_popcountll(capture->known & ~(UINT64_C(1) << AARCH64_VG_SLOT)) == 2;
    struct walk walk = (has_only_sp_and_pc ? unwind_without_fp : unwind)(
        capture, space, rules, frames + kernel_frames, STACK_DEPTH_LIMIT - kernel_frames);
    walk.count += kernel_frames;
    return walk;
}

static uint64_t end_of_copy(const struct capture *capture) {
    return capture->registers[capture->arch->sp] + capture->stack.size;
}

static bool met_a_hole(struct walk walk) {
    return walk.missed_address;
}

/* Adds the user's frames after the `count` of the kernel. */
static struct walk add_user_frames(struct sample_stacks *stacks, struct process *process,
                                   const struct perf_sample *sample, const struct sample *written,
                                   size_t count) {
    struct capture capture;
    if (!capture_sample(stacks, sample, count, &capture))
        return walk_uncaptured(&process->space, sample, stacks->frames, count,
                               count && has_user_side(stacks, process, sample, count));
    /* Until an exec returns, the registers are those of a program that no longer exists. */
    if (process->is_execing && count &&
        (!sample->stack.size || !address_space_find(&process->space, capture.pc)))
        return (struct walk){count, STACK_WHOLE};
    if (!sample->stack.size && is_giving_up_memory(stacks, count))
        return (struct walk){count, STACK_WHOLE};
    process->is_execing = false;
    uint8_t code[CODE_AHEAD];
    bool is_live = !stacks->options.replay;
    if (is_live && process->anonymous)
        capture.code = read_generated_code(&process->space, sample->tid, &capture, code);
    struct walk walk =
        walk_captured(sample, &capture, &process->space, stacks->rules, stacks->frames, count);
    if (is_live && met_a_hole(walk))
        stack_holes_fill(&process->holes, sample->tid, end_of_copy(&capture), walk.missed_address);
    if (stacks->options.keep_stacks && stack_end_wants_tables(walk.end))
        keep_raw_stack(stacks, process, &capture, written);
    return walk;
}

static uint32_t record_frame(struct sample_stacks *stacks, const struct frame *frame) {
    struct writer *writer = stacks->modules->writer;
    struct tracked_module *module = frame->module ? tracked(frame->module) : stacks->unknown;
    uint32_t module_id = modules_record(stacks->modules, module);
    bool is_new;
    uint32_t id = writer_frame(writer, module_id, frame->offset, frame->into_function, &is_new);
    struct replay *replay = stacks->options.replay;
    if (is_new && replay && (module == stacks->kernel || module->module.kind == MODULE_ANONYMOUS))
        vec_push(module == stacks->kernel ? &replay->kernel_frames : &replay->jit_frames,
                 (struct nameless_frame){frame->offset, module_id, module->pid});
    else if (is_new && module == stacks->kernel)
        kernel_symbols_want(stacks->kernel_symbols, module_id, frame->offset);
    return id;
}

/* A JIT may put other code at an address, so its frames are places in a space of their own. */
static void place_if_jit(struct frame *frame, uint64_t time) {
    if (frame->module && frame->module->kind == MODULE_ANONYMOUS)
        frame->offset = jit_symbols_place(tracked(frame->module)->jit, frame->offset, time);
}

/* How many frames, from the root, are those of the recent stack. */
static size_t shared_depth(const struct sample_stacks *stacks, struct walk walk,
                           const struct recent_stack *recent) {
    size_t depth = 0;
    for (; recent->root == walk.end && depth < walk.count && depth < recent->steps.len; depth++) {
        const struct frame *frame = &stacks->frames[walk.count - 1 - depth];
        const struct step *step = &recent->steps.items[depth];
        if (step->offset != frame->offset || step->module != frame->module)
            break;
    }
    return depth;
}

static uint32_t record_walk(struct sample_stacks *stacks, struct walk walk,
                            struct recent_stack *recent) {
    struct writer *writer = stacks->modules->writer;
    size_t shared = shared_depth(stacks, walk, recent), left = walk.count - shared;
    for (const struct frame *frame = stacks->frames; frame < stacks->frames + left; frame++)
        if (frame->module)
            writer_prefetch_frame(writer, tracked(frame->module)->recorded_id, frame->offset);

    recent->root = walk.end;
    recent->steps.len = shared;
    uint32_t stack = shared ? vec_last(&recent->steps)->stack : walk.end;
    while (left--) {
        const struct frame *frame = &stacks->frames[left];
        stack = writer_stack(writer, stack, record_frame(stacks, frame));
        vec_push(&recent->steps, (struct step){frame->module, frame->offset, stack});
    }
    return stack;
}

/* The kernel's chain starts at the interrupt, which comes after the instruction that a precise
 * event names. Its callers hold from the first frame in that instruction's function on. The names
 * of an imported kernel are not known yet, so there the two count as one function. */
static struct walk undo_kernel_skid(struct sample_stacks *stacks, uint64_t ip, struct walk walk) {
    struct frame *frames = stacks->frames, leaf = {&stacks->kernel->module, ip};
    size_t depth = 0;
    if (!stacks->options.replay) {
        const char *name = kernel_symbols_name(stacks->kernel_symbols, ip);
        while (depth < walk.count && frames[depth].module == leaf.module &&
               strcmp(name, kernel_symbols_name(stacks->kernel_symbols, frames[depth].offset)) != 0)
            depth++;
    }
    if (depth == walk.count || frames[depth].module != leaf.module) {
        walk = (struct walk){.count = 1, .end = STACK_MOVED_ON};
    } else {
        walk.count -= depth;
        memmove(frames, frames + depth, walk.count * sizeof *frames);
    }
    frames[0] = leaf;
    return walk;
}

uint32_t sample_stacks_record(struct sample_stacks *stacks, struct process *process,
                              const struct perf_sample *sample, const struct sample *written) {
    size_t count = add_kernel_frames(stacks, sample, stacks->frames);
    /* If the kernel cut its own chain short, the user's frames would not be its callers. */
    struct walk walk = {count, STACK_TOO_DEEP};
    if (count < stacks->kernel_depth_limit)
        walk = sample->has_user_fields || !stacks->options.replay
                   ? add_user_frames(stacks, process, sample, written, count)
                   : call_chain_walk(sample,
                                     (struct chain_walk){&process->space, stacks->rules,
                                                         stacks->frames, count, STACK_DEPTH_LIMIT,
                                                         stacks->kernel_depth_limit});
    if (count && sample->ip && sample->ip != stacks->frames[0].offset)
        walk = undo_kernel_skid(stacks, sample->ip, walk);
    for (size_t i = 0; !stacks->options.replay && i < walk.count; i++)
        place_if_jit(&stacks->frames[i], sample->time);
    return record_walk(stacks, walk, &stacks->recent[sample->tid % RECENT_STACKS]);
}

bool sample_stacks_can_walk(const struct sample_stacks *stacks, const struct process *process,
                            const struct perf_sample *sample) {
    return !stacks->options.replay && !stacks->options.keep_stacks && !process->is_execing &&
           process->pid && sample->stack.size && !(sample->is_precise && sample->in_kernel);
}

struct walk sample_stacks_walk(const struct sample_stacks *stacks,
                               const struct address_space *space, const struct perf_sample *sample,
                               struct rule_cache *rules, struct frame *frames,
                               uint64_t *copied_end) {
    size_t count = add_kernel_frames(stacks, sample, frames);
    if (count == stacks->kernel_depth_limit)
        return (struct walk){count, STACK_TOO_DEEP};
    struct capture capture;
    if (!capture_sample(stacks, sample, count, &capture))
        return walk_uncaptured(space, sample, frames, count, true);
    uint8_t code[CODE_AHEAD];
    capture.code = read_generated_code(space, sample->tid, &capture, code);
    *copied_end = end_of_copy(&capture);
    return walk_captured(sample, &capture, space, rules, frames, count);
}

uint32_t sample_stacks_finish(struct sample_stacks *stacks, struct processes *processes,
                              const struct perf_sample *sample, const struct early_stack *early) {
    if (met_a_hole(early->walk))
        stack_holes_fill(&processes_get(processes, sample->pid)->holes, sample->tid,
                         early->copied_end, early->walk.missed_address);
    uint32_t stack = early->known;
    for (size_t left = early->new_count; left--;) {
        struct early_frame new = early->new_frames[left];
        if (new.id == WRITER_NO_ID) {
            place_if_jit(&new.frame, sample->time);
            new.id = record_frame(stacks, &new.frame);
        }
        stack = writer_stack(stacks->modules->writer, stack, new.id);
    }
    return stack;
}

const struct kallsyms *sample_stacks_load_kernel_names(struct sample_stacks *stacks) {
    return kernel_symbols_load(stacks->kernel_symbols);
}

bool sample_stacks_work(struct sample_stacks *stacks, bool is_urgent) {
    return kernel_symbols_work(stacks->kernel_symbols, is_urgent);
}

static void renew_kernel(struct sample_stacks *stacks) {
    const struct tracked_module *old = stacks->kernel;
    stacks->kernel = modules_add(stacks->modules, MODULE_KERNEL, old->path);
    stacks->kernel->build_id = old->build_id;
}

void sample_stacks_follow_kernel(struct sample_stacks *stacks,
                                 const struct kernel_code_event *event) {
    if (kernel_symbols_follow(stacks->kernel_symbols, event))
        renew_kernel(stacks);
}

void sample_stacks_check_kernel(struct sample_stacks *stacks) {
    if (kernel_symbols_check_modules(stacks->kernel_symbols))
        renew_kernel(stacks);
}

static void forget_recent(struct sample_stacks *stacks) {
    for (size_t i = 0; i < RECENT_STACKS; i++)
        stacks->recent[i].steps.len = 0;
}

void sample_stacks_restart(struct sample_stacks *stacks) {
    kernel_symbols_restart(stacks->kernel_symbols);
    forget_recent(stacks);
}

void sample_stacks_before_sweep(struct sample_stacks *stacks) {
    stacks->kernel->is_mapped = stacks->unknown->is_mapped = true;
    forget_recent(stacks);
}
