#include "unwind/walker.h"

/* Signatures and tags lie above the highest address that the process can have. */
static uint64_t code_mask(const struct capture *capture, const struct address_space *space) {
    if (capture->arch->id == ARCH_ARMV7)
        return UINT32_MAX - 1;
    if (capture->arch->id != ARCH_AARCH64 || !space->mappings.len)
        return UINT64_MAX;
    uint64_t sp = capture->registers[capture->arch->sp] & UINT64_MAX >> 8;
    return UINT64_MAX >> __builtin_clzll((vec_last(&space->mappings)->end - 1) | sp | 1);
}

static void begin(struct walker *walker, const struct capture *capture,
                  const struct address_space *space, struct rule_cache *cache) {
    const struct arch *arch = capture->arch;
    walker->arch = arch;
    walker->space = space;
    walker->cache = cache;
    walker->hook = capture->hook;
    walker->code_finder = capture->code_finder;
    walker->stack = capture->stack;
    walker->code = arch->id == ARCH_X86_64 ? capture->code : (struct span){0};
    walker->sp = walker->stack_address = capture->registers[arch->sp];
    walker->word_mask = arch->word_size == 4 ? UINT32_MAX : UINT64_MAX;
    walker->code_mask = code_mask(capture, space);
    walker->pc = arch->id == ARCH_ARMV7 ? capture->pc & walker->code_mask : capture->pc;
    walker->arrival = ARRIVAL_INTERRUPT;
    walker->sp_is_lower_bound = walker->left_stack = walker->on_chain = false;
    walker->chain = capture->known >> arch->fp & 1 ? capture->chain : (struct span){0};
    walker->first_record = capture->registers[arch->fp];
    memcpy(walker->registers, capture->registers, sizeof walker->registers);
    walker->known = capture->known;
    walker->vector_words =
        capture->known >> AARCH64_VG_SLOT & 1 ? capture->registers[AARCH64_VG_SLOT] : 0;
    walker->trail_length = 0;
    walker->mapping = NULL;
    walker->work = walker->missed_address = walker->supposed.address = 0;
}

static const struct mapping *find_mapping(struct walker *walker, uint64_t address) {
    const struct mapping *last = walker->mapping;
    if (!last || address < last->start || address >= last->end)
        walker->mapping = address_space_find(walker->space, address);
    return walker->mapping;
}

static bool step_in_copy(struct walker *walker, const struct rule *rule, uint16_t rule_number,
                         const struct frame *frame) {
    switch (rule->kind) {
    case RULE_INJECTED:
    case RULE_SAVED_SIZE:
    case RULE_MACHINE_FRAME:
        return step_by_offsets(walker, rule, rule_number);
    case RULE_DWARF:
        return step_by_dwarf(walker, frame->module->image, frame->offset);
    case RULE_SIGNAL:
        return step_by_signal_frame(walker, rule->cfa_offset);
    case RULE_NO_TABLES:
        return step_by_frame_pointer(walker, walker->mapping);
    case RULE_SWITCHING:
        return walker_stop(walker, STACK_ELSEWHERE);
    default:
        return walker_stop(walker, rule->end);
    }
}

/* Leaves `frame` by its rule, or else by its frame record. See step_by_record for `skipped`. */
static bool step(struct walker *walker, const struct cached_site *site, const struct frame *frame,
                 struct frame *skipped) {
    if (!site)
        return !walker->on_chain && step_by_frame_pointer(walker, walker->mapping);
    uint16_t number = site->rule;
    const struct rule *rule = &walker->cache->rules.items[number];
    bool is_root = rule->kind == RULE_END && rule->end == STACK_WHOLE;
    /* The chain cannot lead through the start code of a C library without frame pointers. */
    if (is_root || (walker->on_chain && rule->starts_thread && rule->record != RECORD_OWN))
        return walker_stop(walker, STACK_WHOLE);
    if (walker->on_chain)
        return step_by_record(walker, *rule, frame, skipped);
    if (rule->kind == RULE_OFFSETS && step_by_offsets(walker, rule, number))
        return true;
    const struct rule kept = *rule; /* the other steps may look at sites, which moves the rules */
    if (kept.kind != RULE_OFFSETS && step_in_copy(walker, &kept, number, frame))
        return true;
    bool is_beyond_copy =
        walker->end == STACK_TOO_DEEP || walker->end == STACK_ELSEWHERE || walker->left_stack;
    return is_beyond_copy && step_by_record(walker, kept, frame, skipped);
}

static bool is_from_tables(const struct walker *walker, const struct cached_site *site) {
    const struct rule *rule = site ? &walker->cache->rules.items[site->rule] : NULL;
    return rule && rule->kind != RULE_NO_TABLES && !rule->inferred;
}

/* The copy was written by another CPU, and each frame would wait for its own line of it. Takes and
 * returns how many bytes are on their way. */
static size_t prefetch_stack(const struct walker *walker, size_t done) {
    enum {
        LINE = 64,
        AHEAD = 1536
    };
    uint64_t wanted = walker->sp - walker->stack_address + AHEAD;
    for (; done < wanted && done < walker->stack.size; done += LINE)
        __builtin_prefetch(walker->stack.data + done);
    return done;
}

/* One try at a walk. */
struct attempt {
    /* The frame to leave by its instructions, because its tables led nowhere in the try before. */
    size_t doubted;
    /* In: the sp at which the tables of that frame led to the mark of a root, or 0. Out: the same
     * for the last frame of this try. */
    uint64_t root_sp;
    bool last_by_tables; /* out: tables were used to leave the last frame */
};

/* Coroutine libraries give a coroutine a return address that no code can have, such as 0 or
 * 0xdeaddeaddeaddead. */
static bool is_impossible_address(const struct walker *walker) {
    return walker->pc == 0 || walker->pc >> 57 || walker->pc == walker->word_mask;
}

/* Wrong tables find zeros and pointers to functions too. So such a mark is a root only once the
 * instructions of the function have led to the same slot as its tables did. */
static bool is_proven_root(const struct walker *walker, struct attempt *attempt, size_t count) {
    if (attempt->doubted == count - 1)
        return attempt->root_sp == walker->sp;
    attempt->root_sp = walker->sp;
    return false;
}

/* Why the walk ends at a return address that is none. */
static enum stack_end end_astray(const struct walker *walker, const struct attempt *attempt,
                                 bool is_mapped) {
    if (walker->on_chain)
        return walker->end;
    if (!attempt->last_by_tables)
        return STACK_NO_TABLES;
    return is_mapped || is_impossible_address(walker) ? STACK_BAD_TABLES : STACK_NO_MAPPING;
}

/* Adds to `*count` what the hook wrote. */
static enum hook_result step_by_hook(struct walker *walker, struct frame *frames, size_t *count,
                                     size_t cap) {
    struct hook_frames written = {.items = frames + *count, .room = cap - *count};
    enum hook_result result = walker->hook->step(walker->hook->context, walker, &written);
    if (result == HOOK_DECLINED)
        return result;
    *count += written.len;
    walker->code.size = 0;
    if (result == HOOK_STEPPED && (*count == cap || ++walker->work > WORK_LIMIT)) {
        walker_stop(walker, STACK_TOO_DEEP);
        return HOOK_STOPPED;
    }
    return result;
}

/* What a JIT has told of an address may be of code that has since been replaced. */
static bool is_as_sampled(const struct walker *walker, const struct image *image) {
    const size_t enough = 32;
    struct span told = image_code_at(image, walker->pc);
    size_t size = told.size < walker->code.size ? told.size : walker->code.size;
    return !size || memcmp(told.data, walker->code.data, size < enough ? size : enough) == 0;
}

/* The site in a piece of generated code, if its tables or instructions tell how to leave it. Then
 * `in_piece` is the frame within that piece. */
static const struct cached_site *generated_site(struct walker *walker, bool ignores_tables,
                                                struct frame *in_piece) {
    bool returned = walker->arrival != ARRIVAL_INTERRUPT;
    const struct mapping *piece =
        walker->code_finder->find(walker->code_finder->context, walker->pc - returned);
    const struct cached_site *site =
        piece && is_as_sampled(walker, piece->module->image)
            ? walker_site(walker, piece, walker->pc, walker->arrival, ignores_tables)
            : NULL;
    if (!site || walker->cache->rules.items[site->rule].kind == RULE_NO_TABLES ||
        (returned && site->kind != SITE_DIRECT_CALL && site->kind != SITE_INDIRECT_CALL))
        return NULL;
    *in_piece =
        (struct frame){.module = piece->module, .offset = walker->pc - returned - piece->start};
    return site;
}

static struct walk walk_frames(struct walker *walker, struct attempt *attempt, struct frame *frames,
                               size_t cap) {
    for (size_t count = 0, prefetched = 0;;) {
        prefetched = prefetch_stack(walker, prefetched);
        enum hook_result hooked =
            walker->hook ? step_by_hook(walker, frames, &count, cap) : HOOK_DECLINED;
        attempt->last_by_tables &= hooked == HOOK_DECLINED;
        if (hooked == HOOK_STOPPED)
            return (struct walk){count, walker->end};
        if (hooked == HOOK_STEPPED)
            continue;
        bool returned = walker->arrival != ARRIVAL_INTERRUPT;
        const struct mapping *mapping = find_mapping(walker, walker->pc - returned);
        if (!mapping && !returned) {
            frames[count] = (struct frame){.offset = walker->pc};
            attempt->last_by_tables = false;
            return (struct walk){count + 1, STACK_NO_MAPPING};
        }
        const struct cached_site *site =
            mapping ? walker_site(walker, mapping, walker->pc, walker->arrival,
                                  count == attempt->doubted)
                    : NULL;
        struct frame in_piece = {0};
        if (mapping && mapping->module->kind == MODULE_ANONYMOUS && walker->code_finder)
            site = generated_site(walker, count == attempt->doubted, &in_piece);
        enum site_kind kind = site ? site->kind : mapping ? SITE_UNSEEN : SITE_NO_CALL;
        if (returned && (kind == SITE_NO_CALL || kind == SITE_DEAD_END)) {
            bool is_mark = kind == SITE_DEAD_END || (!mapping && is_impossible_address(walker));
            if (!is_mark || walker->on_chain || !is_proven_root(walker, attempt, count))
                return (struct walk){count, end_astray(walker, attempt, mapping)};
            if (!mapping)
                return (struct walk){count, STACK_WHOLE};
        }

        /* A return address can be the first byte after the caller, or belong to the next line or
         * inlined function. One byte less is within the call. */
        bool in_call = returned && kind != SITE_PLANTED && kind != SITE_DEAD_END;
        struct frame *frame = &frames[count++], skipped = {0};
        *frame = (struct frame){
            .module = mapping->module,
            .offset = walker->pc - in_call - mapping->start + mapping->offset,
            .into_function = site ? site->into_function : 0,
            .sp = walker->on_chain || walker->sp_is_lower_bound ? 0 : walker->sp,
        };

        attempt->last_by_tables = is_from_tables(walker, site);
        if (!step(walker, site, in_piece.module ? &in_piece : frame, &skipped))
            return (struct walk){count, walker->end};
        if (skipped.module && count < cap)
            frames[count++] = skipped;
        walker->code.size = 0;
        if (count == cap)
            return (struct walk){count, STACK_TOO_DEEP};
        if (walker->work > WORK_LIMIT)
            return (struct walk){count, STACK_BAD_TABLES};
    }
}

static struct walk try_walk(const struct capture *capture, const struct address_space *space,
                            struct rule_cache *cache, struct attempt *attempt, struct frame *frames,
                            size_t cap) {
    struct walker walker; /* not zeroed: the trail is large */
    begin(&walker, capture, space, cache);
    struct walk walk = walk_frames(&walker, attempt, frames, cap);
    /* The hole in a copy is worth filling even if the chain got past it. */
    if (!capture->stack_filled && (walk.end != STACK_WHOLE || walker.on_chain))
        walk.missed_address = walker.missed_address;
    if (walk.end == STACK_WHOLE || walk.count == cap)
        return walk;
    if (walker.left_stack)
        walk.end = STACK_ELSEWHERE;
    else if (!capture->stack.size || (walk.end == STACK_TOO_DEEP && !capture->stack_filled))
        walk.end = STACK_NOT_CAPTURED;
    return walk;
}

/* Tables of hand-written assembly are often wrong for a part of a function. */
static bool tables_may_be_wrong(const struct attempt *attempt, struct walk walk) {
    return attempt->last_by_tables && (walk.end == STACK_BAD_TABLES ||
                                       walk.end == STACK_NO_MAPPING || walk.end == STACK_NO_TABLES);
}

struct walk unwind(const struct capture *capture, const struct address_space *space,
                   struct rule_cache *cache, struct frame *frames, size_t cap) {
    struct attempt attempt = {.doubted = SIZE_MAX};
    struct walk walk = try_walk(capture, space, cache, &attempt, frames, cap);
    if (!tables_may_be_wrong(&attempt, walk))
        return walk;
    /* Both tries write the same frames, as far as the first got. */
    attempt.doubted = walk.count - 1;
    struct walk second = try_walk(capture, space, cache, &attempt, frames, cap);
    return second.end == STACK_WHOLE || second.count > walk.count ? second : walk;
}

struct frame frame_at(const struct address_space *space, uint64_t address) {
    const struct mapping *mapping = address_space_find(space, address);
    if (!mapping)
        return (struct frame){.offset = address};
    return (struct frame){.module = mapping->module,
                          .offset = address - mapping->start + mapping->offset};
}

const struct image *frame_image(const struct frame *frame, uint64_t *address) {
    const struct image *image = frame->module ? frame->module->image : NULL;
    return image && segments_address(&image->segments, frame->offset, address) ? image : NULL;
}
