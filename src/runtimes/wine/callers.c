#include "runtimes/wine/callers.h"

#include "base/clock.h"
#include "base/file.h"
#include "image/layout.h"
#include "track/process/thread_files.h"
#include "unwind/code/direct_calls.h"
#include "unwind/code/instruction.h"

/* For how long a reading stands in for ones that fail, and a difference is remembered. */
#define MEMORY SECOND

enum {
    WORD = 8,
    FIRST_READ = 8 << 10, /* enough for most stacks */
    LARGEST_READ = 512 << 10,
    FRAME_LIMIT = 1024,
    SITE_LIMIT = 4096,
    LINK_LIMIT = 1 << 17,
    TAIL_CALL_LIMIT = 4,    /* in a row */
    SEARCH_LIMIT = 1 << 14, /* instructions, for one call */
    THUNK_SIZE_LIMIT = 256, /* of code without an entry in .pdata */
    THROUGH_SLOT_SIZE = 6,  /* of a call or jump through an entry of the import table */
    CALL_THROUGH_SLOT = 0x15ff,
    JUMP_THROUGH_SLOT = 0x25ff,
    REX_W = 0x48,
};

/* Holds no module, since it may outlive it. */
struct caller {
    uint64_t address;
    uint32_t module_id, into_function;
};

/* What has been read for one function at one depth of one thread's stack. */
struct site_history {
    VEC(struct caller) path; /* the last reading that counted; innermost first */
    enum stack_end end;
    uint64_t read_at, differed_at;
    /* For samples up to `doubted_until`, only so many frames at either end are beyond doubt. */
    uint64_t doubted_until;
    size_t shared_inner, shared_outer;
};

struct wine_callers {
    DICT(struct site_history) sites;
    DICT(bool) links; /* whether a call is known to lead to a function; see link_of */
    struct buffer bytes, second_look;
    VEC(struct frame) frames;
};

struct wine_callers *wine_callers_new(void) {
    return memory_new(1, sizeof(struct wine_callers));
}

static void forget_sites(struct wine_callers *callers) {
    for (struct site_history *site = NULL; (site = dict_next(&callers->sites, site));)
        vec_free(&site->path);
    dict_free(&callers->sites);
}

void wine_callers_free(struct wine_callers *callers) {
    forget_sites(callers);
    dict_free(&callers->links);
    buffer_free(&callers->bytes);
    buffer_free(&callers->second_look);
    vec_free(&callers->frames);
    free(callers);
}

/* Follows a call, and the tail calls after it, to a function. Addresses are those of the process.
 */
struct call_search {
    const struct runtime *runtime;
    const struct address_space *space;
    uint64_t goal; /* within the function */
    unsigned budget;
};

static bool reaches_goal(struct call_search *search, uint64_t target, int jumps_left);

/* `code` is a call or a jump that ends at `end`. Only one through a slot can be followed. */
static bool branch_reaches_goal(struct call_search *search, struct cursor code, uint64_t end,
                                int jumps_left) {
    uint16_t opcode = cursor_u16(&code);
    uint64_t slot = end + (uint64_t)(int32_t)cursor_u32(&code), target;
    return (opcode == CALL_THROUGH_SLOT || opcode == JUMP_THROUGH_SLOT) &&
           runtime_read(search->runtime, slot, &target, sizeof target) &&
           reaches_goal(search, target, jumps_left);
}

static bool reaches_goal(struct call_search *search, uint64_t target, int jumps_left) {
    struct frame frame = frame_at(search->space, target);
    uint64_t address, start, end;
    const struct image *image = frame_image(&frame, &address);
    if (!image)
        return false;
    uint64_t bias = target - address;
    bool is_bounded = function_around(&frame, &start, &end);
    if (!is_bounded) {
        start = address;
        end = address + THUNK_SIZE_LIMIT;
    }
    if (is_bounded && search->goal - bias - start < end - start)
        return true;
    struct instruction next;
    for (uint64_t at = start, reach = start; at < end && search->budget; at += next.size) {
        search->budget--;
        struct span code = image_code_at(image, at);
        instruction_decode(SET_X86_64, code, &next);
        if (!next.size)
            break;
        if (search->goal - bias - at < next.size)
            return true;
        uint64_t destination = at + (uint64_t)next.distance;
        bool stays = next.flow == FLOW_JUMP && destination - start < end - start;
        bool has_prefix = code.data[0] == REX_W;
        if (next.flow == FLOW_JUMP && !stays && jumps_left &&
            reaches_goal(search, destination + bias, jumps_left - 1))
            return true;
        if (next.flow == FLOW_LEAVE && jumps_left &&
            branch_reaches_goal(search, cursor_at(code, has_prefix), at + next.size + bias,
                                jumps_left - 1))
            return true;
        /* Code without an entry ends where nothing leads further. */
        reach = stays && destination > reach ? destination : reach;
        if (!is_bounded && next.flow != FLOW_NEXT && !next.conditional && reach <= at)
            break;
    }
    return false;
}

/* Whether the code shows that the call that holds `call` can lead to the goal. */
static bool can_lead_to(struct call_search *search, uint64_t call) {
    struct frame frame = frame_at(search->space, call);
    uint64_t address, target;
    const struct image *image = frame_image(&frame, &address);
    if (!image)
        return false;
    if (direct_call_target(&frame, &target) && image_code_at(image, target).size)
        return reaches_goal(search, target + (call - address), TAIL_CALL_LIMIT);
    struct span code = image_code_at(image, address + 1 - THROUGH_SLOT_SIZE);
    return branch_reaches_goal(search, cursor_of(code), call + 1, TAIL_CALL_LIMIT);
}

/* The address in the process that a frame was made from, or 0. The last page of a section also
 * stands for the file's next bytes, so of two mappings that fit, the later is meant. */
static uint64_t address_of(const struct address_space *space, const struct frame *frame) {
    uint64_t address = 0;
    vec_for_each (mapping, &space->mappings)
        if (mapping->module == frame->module &&
            frame->offset - mapping->offset < mapping->end - mapping->start)
            address = mapping->start + (frame->offset - mapping->offset);
    return address;
}

static uint32_t module_id_of(const struct frame *frame) {
    return frame->module ? frame->module->id : UINT32_MAX;
}

/* From the call in the frame after `callee` to the function of `callee`. */
static bool *link_of(struct wine_callers *callers, const struct frame *callee, bool *is_new) {
    if (callers->links.len > LINK_LIMIT)
        dict_free(&callers->links);
    return dict_insert(&callers->links, is_new,
                       KEY_NUMBERS(module_id_of(callee + 1), callee[1].offset, module_id_of(callee),
                                   callee->offset - callee->into_function));
}

void wine_callers_learn(struct wine_callers *callers, const struct frame *frames, size_t count) {
    for (size_t i = 1; i < count; i++) {
        const struct module *module = frames[i].module;
        if (module &&
            (module->kind == MODULE_ANONYMOUS || (module->image && image_is_pe(module->image))))
            *link_of(callers, &frames[i - 1], NULL) = true;
    }
}

static bool has_known_links(struct wine_callers *callers, const struct runtime *runtime,
                            size_t count) {
    const struct address_space *space = &runtime->process->space;
    const struct frame *frames = callers->frames.items;
    for (size_t i = 1; i < count; i++) {
        bool is_new;
        bool *is_known = link_of(callers, &frames[i - 1], &is_new);
        if (is_new)
            *is_known = can_lead_to(&(struct call_search){.runtime = runtime,
                                                          .space = space,
                                                          .goal = address_of(space, &frames[i - 1]),
                                                          .budget = SEARCH_LIMIT},
                                    address_of(space, &frames[i]));
        if (!*is_known)
            return false;
    }
    return true;
}

/* Reads as much as there is, up to `size` bytes. */
static void read_memory(const struct runtime *runtime, uint64_t address, size_t size,
                        struct buffer *bytes) {
    const struct origin_operations *origin = runtime->modules->origin->operations;
    bytes->len = 0;
    vec_reserve(bytes, size);
    if (origin->read_memory)
        bytes->len = origin->read_memory(runtime->tid, address, bytes->items, size);
}

static bool memory_equals(struct wine_callers *callers, const struct runtime *runtime,
                          uint64_t address, struct span expected) {
    read_memory(runtime, address, expected.size, &callers->second_look);
    return expected.size && callers->second_look.len == expected.size &&
           memcmp(callers->second_look.items, expected.data, expected.size) == 0;
}

static uint64_t windows_sp(const struct wine_call *call) {
    return call->registers.registers[call->registers.arch->sp];
}

/* Leaves the stack in `bytes`, from the word below its sp on. */
static struct walk walk_now(struct wine_callers *callers, const struct runtime *runtime,
                            const struct sample_stack *stack, const struct wine_call *call) {
    struct capture capture = call->registers;
    for (size_t size = FIRST_READ;; size *= 8) {
        read_memory(runtime, windows_sp(call) - WORD, size, &callers->bytes);
        struct cursor in = cursor_at(buffer_span(&callers->bytes), WORD);
        capture.stack = (struct span){in.at, in.left};
        capture.stack_filled = callers->bytes.len == size;
        struct walk walk =
            unwind(&capture, stack->space, stack->rules, callers->frames.items, FRAME_LIMIT);
        if (walk.end != STACK_TOO_DEEP || !capture.stack_filled || size == LARGEST_READ)
            return walk;
    }
}

/* Whether the thread was in a system call from the sampled function and depth while its stack was
 * read, which makes that a stack that it really had. The dispatcher saves the processor's flags by
 * way of the word below sp, and puts the return address there only when the call is over. */
static bool was_read_within_call(struct wine_callers *callers, const struct runtime *runtime,
                                 const struct wine_call *call) {
    enum {
        FLAGS_OF_USER_CODE = 0x202,
        VARYING_FLAGS = 0x200cd5,
    };
    struct cursor in = cursor_of(buffer_span(&callers->bytes));
    return (cursor_u64(&in) & ~(uint64_t)VARYING_FLAGS) == FLAGS_OF_USER_CODE &&
           memory_equals(callers, runtime, call->saved_pc_address,
                         key_bytes(&call->registers.pc, WORD)) &&
           memory_equals(callers, runtime, windows_sp(call) - WORD, buffer_span(&callers->bytes));
}

static bool is_same_function(const struct caller *a, const struct caller *b) {
    return a->module_id == b->module_id &&
           a->address - a->into_function == b->address - b->into_function;
}

/* One difference is a change of phase, and puts in doubt the samples from before it was seen. Two
 * mean that the paths take turns. */
static void compare_with_last(struct site_history *site, const struct caller *path, size_t count) {
    const struct caller *last = site->path.items;
    size_t shortest = count < site->path.len ? count : site->path.len, inner = 0, outer = 0;
    while (inner < shortest && is_same_function(&path[inner], &last[inner]))
        inner++;
    if (inner == shortest)
        return;
    while (inner + outer < shortest &&
           is_same_function(&path[count - 1 - outer], &last[site->path.len - 1 - outer]))
        outer++;
    bool take_turns = site->differed_at && site->read_at - site->differed_at < MEMORY;
    site->shared_inner = take_turns && site->shared_inner < inner ? site->shared_inner : inner;
    site->shared_outer = take_turns && site->shared_outer < outer ? site->shared_outer : outer;
    site->differed_at = site->read_at;
    site->doubted_until = site->read_at + (take_turns ? MEMORY : 0);
}

/* False if the reading does not count. Either way, the first of `frames` is that of the sample. */
static bool read_path(struct wine_callers *callers, const struct runtime *runtime,
                      const struct sample_stack *stack, const struct wine_call *call,
                      struct site_history *site) {
    struct walk walk = walk_now(callers, runtime, stack, call);
    if (walk.end != STACK_WHOLE && walk.end != STACK_ELSEWHERE)
        return false;
    if (!has_known_links(callers, runtime, walk.count)) {
        if (!was_read_within_call(callers, runtime, call))
            return false;
        wine_callers_learn(callers, callers->frames.items, walk.count);
    }
    AUTO_VEC VEC(struct caller) path = {0};
    for (const struct frame *frame = callers->frames.items; path.len < walk.count; frame++)
        vec_push(&path, (struct caller){.address = address_of(stack->space, frame),
                                        .module_id = module_id_of(frame),
                                        .into_function = frame->into_function});
    site->end = walk.end;
    site->read_at = clock_now();
    compare_with_last(site, path.items, path.len);
    site->path.len = 0;
    vec_for_each (caller, &path)
        vec_push(&site->path, *caller);
    return true;
}

static void append(struct sample_stack *stack, struct frame frame) {
    stack_insert_frames(stack, stack->walk.count, &frame, 1);
}

static void append_mark(struct runtime *runtime, struct sample_stack *stack, const char *name) {
    append(stack, runtime_frame(runtime, (struct runtime_place){.name = name}));
}

static bool is_asleep(uint32_t tid) {
    AUTO_FREE char *text = file_read_text("/proc/%u/task/%u/stat", tid, tid);
    return text && proc_parse_state(text) == 'S';
}

void wine_callers_append(struct wine_callers *callers, struct runtime *runtime,
                         struct sample_stack *stack, const struct wine_call *call) {
    if (callers->sites.len > SITE_LIMIT)
        forget_sites(callers);
    vec_resize(&callers->frames, FRAME_LIMIT);
    struct site_history *site = dict_insert(
        &callers->sites, NULL, KEY_NUMBERS(runtime->tid, call->registers.pc, windows_sp(call)));
    bool is_fresh = read_path(callers, runtime, stack, call, site);
    uint64_t time = stack->sample->time;
    if (!site->path.len || time > site->read_at + MEMORY) {
        append(stack, callers->frames.items[0]);
        return;
    }
    /* A thread that is still blocked in the sampled call leaves no doubt. The other stack holds the
     * arguments and the deadline of that call. */
    bool is_doubted =
        time <= site->doubted_until &&
        !(is_fresh && memory_equals(callers, runtime, call->other_sp, call->other_stack) &&
          is_asleep(runtime->tid));
    stack->walk.end = site->end;
    append_mark(runtime, stack, "[callers read later]");
    for (size_t i = 0; i < site->path.len; i++) {
        if (is_doubted && i == site->shared_inner)
            append_mark(runtime, stack, "[one of several callers]");
        if (is_doubted && i >= site->shared_inner && i + site->shared_outer < site->path.len)
            continue;
        const struct caller *caller = &site->path.items[i];
        struct frame frame = frame_at(stack->space, caller->address);
        frame.into_function = caller->into_function;
        if (module_id_of(&frame) != caller->module_id) {
            stack->walk.end = STACK_ELSEWHERE;
            return;
        }
        append(stack, frame);
    }
}
