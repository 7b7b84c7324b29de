#include "runtimes/v8/prologue.h"

#include "unwind/code/instruction.h"

enum {
    FP = 6,
    SP = 7,
    SCRATCH = 16, /* no register of the processor */
    REGISTERS,
    WORD = 8,
    PAGE = 4096,
    LONGEST_INSTRUCTION = 15,
    INSTRUCTION_LIMIT = 400,
    BRANCH_LIMIT = 48,
    PATH_LIMIT = 12,
};

/* One way through the instructions. It follows only how words move between registers and the
 * stack, and 0 stands for a value that is not known. Where the stack pointer changes by an unknown
 * amount, it is left as it was: the return address is in a register then. */
struct path {
    uint64_t pc, registers[REGISTERS];
    struct {
        uint64_t address, value;
    } stored[12];
    size_t store_count;
};

struct search {
    const struct runtime *runtime;
    struct walker *walker;
    bool is_generated;             /* only builtins use their caller's frame */
    struct path paths[PATH_LIMIT]; /* that are yet to be tried */
    size_t path_count;
    uint64_t branches[BRANCH_LIMIT]; /* that have been passed */
    size_t branch_count, steps;
    uint8_t room[256];
    struct span code;
    uint64_t code_address;
    bool has_called, is_frameless;
    struct v8_prologue answer; /* the best so far */
};

struct span v8_code_at(const struct runtime *runtime, const struct address_space *space,
                       uint64_t address, uint8_t *room, size_t size) {
    struct frame frame = frame_at(space, address);
    uint64_t in_file;
    const struct image *image = frame_image(&frame, &in_file);
    if (image)
        return image_code_at(image, in_file);
    size_t in_page = PAGE - address % PAGE;
    if (frame.module && runtime_read(runtime, address, room, size))
        return (struct span){room, size};
    bool has_rest = frame.module && in_page < size && runtime_read(runtime, address, room, in_page);
    return (struct span){room, has_rest ? in_page : 0};
}

static void decode(struct search *search, uint64_t pc, struct instruction *next) {
    uint64_t at = pc - search->code_address;
    if (at >= search->code.size || search->code.size - at < LONGEST_INSTRUCTION) {
        search->code = v8_code_at(search->runtime, search->walker->space, pc, search->room,
                                  sizeof search->room);
        search->code_address = pc;
        at = 0;
    }
    struct cursor in = cursor_at(search->code, at);
    struct span code = cursor_take(&in, in.left);
    instruction_decode(SET_X86_64, code, next);
    /* A tail call copies its return address with "push [rsp + 8 bits]", or with no offset. */
    bool has_offset =
        next->size == 4 && code.size >= 4 && memcmp(code.data, "\xff\x74\x24", 3) == 0;
    if (has_offset || (code.size >= 3 && memcmp(code.data, "\xff\x34\x24", 3) == 0)) {
        instruction_add(next, EFFECT_LOAD, SCRATCH, SP,
                        WORD + (has_offset ? (int8_t)code.data[3] : 0));
        instruction_add(next, EFFECT_STORE, SCRATCH, SP, 0);
    }
}

static bool find_stored(const struct path *path, uint64_t address, uint64_t *value) {
    size_t room = ARRAY_LEN(path->stored);
    for (size_t age = 1; age <= path->store_count && age <= room; age++) {
        if (path->stored[(path->store_count - age) % room].address == address) {
            *value = path->stored[(path->store_count - age) % room].value;
            return true;
        }
    }
    return false;
}

static uint64_t load(struct search *search, const struct path *path, uint64_t address) {
    uint64_t value = 0;
    if (!find_stored(path, address, &value) && walker_holds(search->walker, address))
        walker_read(search->walker, address, &value);
    return value;
}

static struct v8_prologue returning_from(struct search *search, const struct path *path,
                                         uint64_t slot) {
    uint64_t address = load(search, path, slot);
    if (walker_site_of(search->walker, address) == SITE_NO_CALL)
        return (struct v8_prologue){.state = V8_LOST};
    return (struct v8_prologue){
        .state = V8_FRAMELESS, .return_address = address, .caller_sp = slot + WORD};
}

static bool uses_frame(const struct search *search, const struct path *path,
                       const struct effect *effect) {
    uint64_t pushed;
    if (effect->kind == EFFECT_LOAD && effect->number == FP)
        return effect->base != SP || !find_stored(path, path->registers[SP], &pushed);
    if (effect->base != FP)
        return false;
    return effect->kind == EFFECT_SET ? effect->number == SP
                                      : search->is_generated && effect->offset < 0;
}

/* True if the path ends here, with an answer. */
static bool apply(struct search *search, struct path *path, const struct effect *effect) {
    if (effect->number >= REGISTERS || effect->base >= REGISTERS)
        return false;
    uint64_t base = path->registers[effect->base], sum = base + (uint64_t)(int64_t)effect->offset;
    uint64_t *target = &path->registers[effect->number];
    if (uses_frame(search, path, effect)) {
        search->answer = (struct v8_prologue){.state = V8_HAS_FRAME};
        return true;
    }
    if (effect->kind == EFFECT_SET && effect->number == FP && effect->base == SP) {
        search->answer = returning_from(search, path, sum + WORD);
        search->is_frameless = true;
        return true;
    }
    if (effect->kind == EFFECT_STORE) {
        if (effect->base == SP) {
            size_t index = path->store_count++ % ARRAY_LEN(path->stored);
            path->stored[index].address = sum;
            path->stored[index].value = *target;
        }
    } else if (effect->number == SP) {
        *target = effect->kind == EFFECT_SET && effect->base == SP ? sum : *target;
    } else if (effect->kind == EFFECT_LOAD) {
        *target = effect->base == SP ? load(search, path, sum) : 0;
    } else {
        *target = effect->kind == EFFECT_SET && base ? sum : 0;
    }
    return false;
}

/* False if the path has come round to it again. */
static bool pass_branch(struct search *search, uint64_t pc) {
    for (size_t i = 0; i < search->branch_count; i++)
        if (search->branches[i] == pc)
            return false;
    if (search->branch_count == BRANCH_LIMIT)
        return false;
    search->branches[search->branch_count++] = pc;
    return true;
}

static bool jump(struct search *search, struct path *path, const struct instruction *next) {
    if (!pass_branch(search, path->pc))
        return false;
    uint64_t target = path->pc + (uint64_t)(int64_t)next->distance;
    if (next->conditional && search->path_count < PATH_LIMIT) {
        search->paths[search->path_count] = *path;
        search->paths[search->path_count++].pc = target;
    }
    path->pc = next->conditional ? path->pc + next->size : target;
    return true;
}

/* True once the answer is certain. */
static bool follow(struct search *search, struct path path) {
    while (search->steps++ < INSTRUCTION_LIMIT) {
        struct instruction next;
        decode(search, path.pc, &next);
        for (size_t i = 0; i < next.effect_count; i++)
            if (apply(search, &path, &next.effects[i]))
                return search->answer.state != V8_LOST;
        if (next.flow == FLOW_STOP)
            return false;
        if (next.flow == FLOW_LEAVE || next.flow == FLOW_INDIRECT_JUMP) {
            /* A jump may also be that of a switch, within a frame. */
            if (next.is_return || search->answer.state != V8_FRAMELESS)
                search->answer = returning_from(search, &path, path.registers[SP]);
            search->is_frameless |= next.is_return;
            return next.is_return && search->answer.state != V8_LOST;
        }
        search->has_called |= next.flow == FLOW_CALL || next.flow == FLOW_INDIRECT_CALL;
        if (next.flow != FLOW_JUMP)
            path.pc += next.size;
        else if (!jump(search, &path, &next))
            return false;
    }
    return false;
}

struct v8_prologue v8_prologue_at(const struct runtime *runtime, struct walker *walker) {
    const struct mapping *mapping = address_space_find(walker->space, walker->pc);
    struct search search; /* not zeroed: the paths are large */
    search.runtime = runtime;
    search.walker = walker;
    search.is_generated = mapping && mapping->module->kind == MODULE_ANONYMOUS;
    search.path_count = 1;
    search.branch_count = search.steps = 0;
    search.code = walker->code;
    search.code_address = walker->pc;
    search.has_called = search.is_frameless = false;
    search.answer = (struct v8_prologue){.state = V8_HAS_FRAME};
    search.paths[0] = (struct path){.pc = walker->pc};
    for (unsigned i = 0; i < SCRATCH; i++)
        if (i == SP || walker->arrival == ARRIVAL_INTERRUPT)
            walker_register(walker, i, &search.paths[0].registers[i]);

    while (search.path_count)
        if (follow(&search, search.paths[--search.path_count]))
            return search.answer;
    if (search.answer.state == V8_LOST && !search.is_frameless &&
        (search.has_called || search.is_generated))
        search.answer.state = V8_HAS_FRAME;
    /* The process has gone, and its code with it. Only the stack can show that there is no frame.
     */
    bool is_unread = search.steps == 1 && !search.code.size;
    for (uint64_t slot = walker->sp; is_unread && slot <= walker->sp + WORD; slot += WORD)
        if (returning_from(&search, &(struct path){0}, slot).state == V8_FRAMELESS)
            search.answer.state = V8_LOST;
    return search.answer;
}
