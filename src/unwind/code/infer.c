#include "unwind/code/infer.h"

#include "unwind/code/frame_model.h"

enum {
    FORK_LIMIT = 32,     /* that are kept with their state */
    BRANCH_LIMIT = 4096, /* on one path */
    VISITED_BITS = 1 << 15,
    PROLOGUE_DISTANCE_LIMIT = 8192,
    PROLOGUE_LEAD_LIMIT = 16, /* bytes of it before the return address is saved */
    ENTRY_SIZE_LIMIT = 160,
    X86_64_ALIGNMENT = 16, /* of functions, and of sp at a call */
    X86_PADDING_LIMIT = 8, /* without prefixes */
    START_CANDIDATE_LIMIT = 64,
    START_PATH_LIMIT = 512,
    PACKED_PATH_LIMIT = 4096,
    PACKED_LEAD_LIMIT = 8, /* instructions before a function lowers sp */
    PROLOGUE_INSTRUCTION_LIMIT = 256,
    SUBROUTINE_LIMIT = 4096, /* instructions */
    SUBROUTINE_DEPTH_LIMIT = 4,
    X86_CALL_SIZE = 5,
    TRAP_DISTANCE_LIMIT = 4, /* instructions */
};

struct path {
    uint64_t address;
    uint8_t conditional_left;
    uint16_t branches; /* how many it has passed */
    struct frame_model model;
};

enum goal {
    GOAL_PLACE,
    GOAL_RETURN,
    GOAL_RETURN_PAST_SUBROUTINES,
    GOAL_RETURN_PAST_SWITCHES,
};

struct search {
    const struct code_place *place;
    enum goal goal;
    unsigned budget;     /* of instructions on the paths */
    uint64_t work_limit; /* with those in subroutines */
    /* The jumps that were taken, by the low bits of the address. A collision only cuts a path
     * short. */
    uint8_t visited[VISITED_BITS / 8];
    struct path forks[FORK_LIMIT];
    size_t fork_count;
    /* Older forks make room for new ones, and are found again by retracing the latest path. */
    bool has_dropped_forks, is_retracing;
    bool took_fork[BRANCH_LIMIT]; /* at each branch of that path */
    uint16_t last_fork;           /* the branch at which it left the path before it */
};

static void decode_at(const struct code_place *place, uint64_t address, struct instruction *out) {
    instruction_decode(place->set, image_code_at(place->image, address), out);
    ++*place->work;
    if (place->set == SET_X86 && out->flow == FLOW_CALL) {
        /* A thunk that only tells the caller its address needs no frame, and is no call here. */
        struct cursor in =
            cursor_of(image_code_at(place->image, address + (uint64_t)out->distance));
        if ((cursor_u32(&in) & 0xffffc7ff) == 0xc324048b)
            out->flow = FLOW_NEXT;
    }
}

/* Whether the code at `address` returns if no conditional jump is taken. */
static bool plainly_returns(const struct code_place *place, uint64_t address) {
    uint64_t returns[SUBROUTINE_DEPTH_LIMIT];
    size_t depth = 0;
    for (unsigned i = 0; i < SUBROUTINE_LIMIT; i++) {
        struct instruction instruction;
        decode_at(place, address, &instruction);
        uint64_t target = address + (uint64_t)instruction.distance;
        address += instruction.size;
        if (instruction.is_return && !depth)
            return true;
        if (instruction.is_return) {
            address = returns[--depth];
        } else if (instruction.flow == FLOW_CALL && depth < ARRAY_LEN(returns)) {
            returns[depth++] = address;
            address = target;
        } else if (instruction.flow == FLOW_JUMP) {
            address = instruction.conditional ? address : target;
        } else if (instruction.flow != FLOW_NEXT) {
            return false;
        }
    }
    return false;
}

static bool visit(struct search *search, uint64_t address) {
    uint8_t *byte = &search->visited[address % VISITED_BITS / 8], bit = (uint8_t)(1 << address % 8);
    bool fresh = !(*byte & bit);
    *byte |= bit;
    return fresh;
}

/* Notes that the path could also go on at `address`. True if it is retraced, and did so. */
static bool fork_to(struct search *search, struct path *path, uint64_t address) {
    if (path->branches == BRANCH_LIMIT)
        return false;
    bool *took_fork = &search->took_fork[path->branches++];
    if (search->is_retracing && *took_fork) {
        path->address = address;
        return true;
    }
    *took_fork = false;
    if (search->fork_count == FORK_LIMIT) {
        search->has_dropped_forks = true;
        search->fork_count /= 2;
        memcpy(search->forks, search->forks + search->fork_count,
               search->fork_count * sizeof *path);
    }
    search->forks[search->fork_count] = *path;
    search->forks[search->fork_count++].address = address;
    return false;
}

static bool follow(struct search *search, struct path *path, struct rule *rule) {
    for (; search->budget && *search->place->work < search->work_limit; search->budget--) {
        if (search->is_retracing && path->branches == search->last_fork)
            return false;
        if (search->goal == GOAL_PLACE && path->address == search->place->address)
            return frame_model_rule_at_end(&path->model, rule);
        struct instruction instruction;
        decode_at(search->place, path->address, &instruction);
        bool conditional = instruction.conditional || path->conditional_left;
        path->conditional_left =
            path->conditional_left ? path->conditional_left - 1 : instruction.conditional_after;
        uint64_t next = path->address + instruction.size;
        uint64_t target = path->address + (uint64_t)instruction.distance;
        if (search->goal == GOAL_RETURN_PAST_SUBROUTINES && instruction.flow == FLOW_CALL &&
            plainly_returns(search->place, target))
            instruction.flow = FLOW_NEXT;
        if (search->goal == GOAL_RETURN_PAST_SWITCHES && instruction.flow == FLOW_INDIRECT_JUMP &&
            !path->model.popped)
            instruction.flow = FLOW_NEXT;
        enum flow flow = instruction.flow;

        if (flow == FLOW_JUMP) {
            if (!visit(search, path->address) && !search->is_retracing)
                return false;
            if (!conditional || !fork_to(search, path, target))
                path->address = conditional ? next : target;
            continue;
        }
        bool ends = flow == FLOW_LEAVE || flow == FLOW_INDIRECT_JUMP || flow == FLOW_STOP;
        if (ends && conditional && fork_to(search, path, next))
            continue;
        frame_model_apply(&path->model, &instruction);
        if (ends)
            return search->goal != GOAL_PLACE &&
                   (flow == FLOW_LEAVE || (flow == FLOW_INDIRECT_JUMP && path->model.popped)) &&
                   frame_model_rule_at_start(&path->model, rule);
        path->address = next;
    }
    return false;
}

static bool search_from(const struct code_place *place, uint64_t start, enum goal goal,
                        unsigned budget, struct rule *rule) {
    struct search search; /* not zeroed: `forks` is large */
    search.place = place;
    search.goal = goal;
    search.budget = budget;
    search.work_limit = *place->work + 2 * (uint64_t)budget;
    search.fork_count = 0;
    memset(search.visited, 0, sizeof search.visited);
    search.has_dropped_forks = search.is_retracing = false;
    struct path first = {.address = start};
    frame_model_start(&first.model, place->image->arch);
    struct path path = first;
    struct rule found;
    while (!follow(&search, &path, &found)) {
        if (!search.budget || (!search.fork_count && !search.has_dropped_forks))
            return false;
        search.is_retracing = !search.fork_count;
        if (search.is_retracing) {
            search.has_dropped_forks = false;
            path = first;
        } else {
            path = search.forks[--search.fork_count];
            search.last_fork = path.branches - 1;
            search.took_fork[search.last_fork] = true;
        }
    }
    *rule = found;
    return true;
}

bool infer_from_epilogue(const struct code_place *place, unsigned limit, struct rule *rule) {
    return search_from(place, place->address, GOAL_RETURN, limit, rule);
}

bool infer_through_subroutines(const struct code_place *place, struct rule *rule) {
    if (arch_has_link_register(place->image->arch))
        return false;
    if (place->after_call) {
        struct instruction call;
        decode_at(place, place->address - X86_CALL_SIZE, &call);
        if (call.flow != FLOW_CALL || call.size != X86_CALL_SIZE ||
            !plainly_returns(place, place->address - X86_CALL_SIZE + (uint64_t)call.distance))
            return false;
    }
    return search_from(place, place->address, GOAL_RETURN_PAST_SUBROUTINES, INFER_THOROUGHLY, rule);
}

bool infer_through_switches(const struct code_place *place, struct rule *rule) {
    return !arch_has_link_register(place->image->arch) &&
           search_from(place, place->address, GOAL_RETURN_PAST_SWITCHES, INFER_THOROUGHLY, rule);
}

bool infer_from_start(const struct code_place *place, uint64_t start, struct rule *rule) {
    return search_from(place, start, GOAL_PLACE, INFER_THOROUGHLY, rule);
}

bool infer_sets_frame_pointer(const struct code_place *place, uint64_t start) {
    const struct arch *arch = place->image->arch;
    struct instruction instruction = {.size = 1};
    for (unsigned i = 0; i < PROLOGUE_INSTRUCTION_LIMIT && start < place->address;
         i++, start += instruction.size) {
        decode_at(place, start, &instruction);
        if (instruction_sets_from(&instruction, arch->fp, arch->sp))
            return true;
    }
    return false;
}

bool infer_ends_in_trap(const struct code_place *place) {
    uint64_t address = place->address;
    for (unsigned i = 0; i < TRAP_DISTANCE_LIMIT; i++) {
        struct instruction instruction;
        decode_at(place, address, &instruction);
        if (instruction.is_trap)
            return true;
        if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL &&
            instruction.flow != FLOW_INDIRECT_CALL)
            return false;
        address += instruction.size;
    }
    return false;
}

static bool saves_return_address(const struct code_place *place, uint64_t address) {
    const struct arch *arch = place->image->arch;
    struct instruction instruction;
    decode_at(place, address, &instruction);
    for (size_t i = 0; i < instruction.effect_count; i++) {
        struct effect effect = instruction.effects[i];
        if (effect.kind == EFFECT_STORE && effect.number == arch->ra && effect.base == arch->sp)
            return true;
    }
    return false;
}

/* Where the instructions start that end with one that lowers sp at `address`; or 0. */
static uint64_t start_of_allocation(const struct code_place *place, uint64_t address) {
    struct instruction instruction;
    decode_at(place, address, &instruction);
    if (!instruction.effect_count)
        return 0;
    struct effect last = instruction.effects[instruction.effect_count - 1];
    if (last.number != place->image->arch->sp || last.offset >= 0)
        return 0;
    return last.kind == EFFECT_ADD ? address - instruction.size : address;
}

static bool is_x86_prologue(const struct code_place *place, uint64_t address) {
    struct cursor in = cursor_of(image_code_at(place->image, address));
    uint32_t bytes = cursor_u32(&in); /* push rbp; mov rbp, rsp */
    return place->set == SET_X86_64 ? bytes == 0xe5894855 : (bytes & 0xffffff) == 0xe58955;
}

/* The return address may be saved after sp has moved, as for variable arguments. */
static uint64_t start_of_prologue(const struct code_place *place, uint64_t saver, unsigned step) {
    uint64_t start = saver;
    for (uint64_t back = step; back <= PROLOGUE_LEAD_LIMIT; back += step)
        start = start_of_allocation(place, saver - back) ?: start;
    return start;
}

bool infer_from_prologue(const struct code_place *place, struct rule *rule) {
    const struct arch *arch = place->image->arch;
    unsigned step = !arch_has_link_register(arch) ? 1 : place->set == SET_THUMB ? 2 : 4;
    for (uint64_t back = place->after_call ? step : 0;
         back < PROLOGUE_DISTANCE_LIMIT && back < place->address; back += step) {
        uint64_t address = place->address - back;
        if (step == 1 && is_x86_prologue(place, address))
            return infer_from_start(place, address, rule);
        if (step != 1 && saves_return_address(place, address))
            return infer_from_start(place, start_of_prologue(place, address, step), rule);
    }
    return false;
}

/* Whether padding, or an instruction that a function can end with, ends at `address`. */
static bool follows_function(const struct code_place *place, uint64_t address) {
    for (unsigned size = 1; size <= X86_PADDING_LIMIT; size++) {
        struct instruction instruction;
        decode_at(place, address - size, &instruction);
        struct cursor in = cursor_of(image_code_at(place->image, address - size));
        uint16_t opcode = cursor_u16(&in);
        bool pads = opcode == 0x1f0f || (opcode & 0xff) == 0x90;
        if (instruction.size == size && (pads || instruction.flow != FLOW_NEXT))
            return true;
    }
    return false;
}

/* Loops are aligned like functions, but the way from a loop to a call leaves sp misaligned. */
bool infer_from_aligned_start(const struct code_place *place, struct rule *rule) {
    uint64_t start = (place->address - 1) / X86_64_ALIGNMENT * X86_64_ALIGNMENT;
    for (unsigned i = 0; place->set == SET_X86_64 && i < START_CANDIDATE_LIMIT;
         i++, start -= X86_64_ALIGNMENT)
        if (follows_function(place, start) &&
            search_from(place, start, GOAL_PLACE, START_PATH_LIMIT, rule) &&
            rule->cfa_offset % X86_64_ALIGNMENT == 0)
            return true;
    return false;
}

/* Whether a return, a jump or a call ends at `address`, and the code after it builds a frame. */
static bool looks_like_packed_start(const struct code_place *place, uint64_t address) {
    const uint8_t ret = 0xc3, short_jump = 0xeb, call = 0xe8, jump = 0xe9;
    struct span before = image_code_at(place->image, address - X86_CALL_SIZE);
    if (before.size < X86_CALL_SIZE || (before.data[4] != ret && before.data[3] != short_jump &&
                                        before.data[0] != call && before.data[0] != jump))
        return false;
    const unsigned sp = place->image->arch->sp;
    for (unsigned i = 0; i < PACKED_LEAD_LIMIT; i++) {
        struct instruction instruction;
        decode_at(place, address, &instruction);
        const struct effect *effect = instruction.effects;
        if (instruction.flow != FLOW_NEXT && !instruction.conditional)
            return false;
        if (instruction.effect_count && effect->kind == EFFECT_SET && effect->number == sp)
            return effect->offset < 0;
        address += instruction.size;
    }
    return false;
}

/* As above, sp is misaligned at the call on a way that starts within a function. */
bool infer_from_packed_start(const struct code_place *place, struct rule *rule) {
    unsigned candidates = 0;
    for (uint64_t back = 1; place->set == SET_X86_64 && back < PROLOGUE_DISTANCE_LIMIT &&
                            candidates < START_CANDIDATE_LIMIT;
         back++) {
        if (!looks_like_packed_start(place, place->address - back))
            continue;
        candidates++;
        if (search_from(place, place->address - back, GOAL_PLACE, PACKED_PATH_LIMIT, rule) &&
            rule->cfa_offset % X86_64_ALIGNMENT == 0)
            return true;
    }
    return false;
}

/* The entry point of a library may be just the start of its code, which then makes no call. */
bool infer_is_entry(const struct code_place *place) {
    struct code_place entry = *place;
    entry.address = place->image->entry;
    if (place->image->arch->id == ARCH_ARMV7) {
        entry.set = entry.address & 1 ? SET_THUMB : SET_ARM;
        entry.address &= ~UINT64_C(1);
    }
    if (!entry.address || place->address - entry.address > ENTRY_SIZE_LIMIT)
        return false;
    bool calls = false, reached = false, just_called = false;
    for (uint64_t address = entry.address; address - entry.address <= ENTRY_SIZE_LIMIT;) {
        struct instruction instruction;
        decode_at(&entry, address, &instruction);
        bool is_call = instruction.flow == FLOW_CALL || instruction.flow == FLOW_INDIRECT_CALL;
        reached |= address == place->address;
        calls |= is_call;
        if (is_call ? just_called : instruction.flow != FLOW_NEXT) /* a second call is of abort */
            break;
        just_called = is_call;
        address += instruction.size;
    }
    return calls && reached;
}
