#include "symbols/code/x86_access.h"

#include "image/layout.h"
#include "symbols/code/x86_step.h"

enum {
    LOCK_PREFIX = 0xf0,
    LOOP_LIMIT = 128,     /* instructions; a longer loop has no traits */
    UPDATE_LIMIT = 6,     /* instructions from a load to the store that completes it */
    LISTING_LIMIT = 8192, /* functions whose listings are kept */
};

struct jump {
    size_t from; /* in `starts` */
    uint64_t to; /* bytes into the function */
};

/* Instructions vary in length, so their boundaries are found from the start of the function. */
struct function_layout {
    struct span code;
    u32_vec starts;
    VEC(struct jump) jumps;
};

static void listing_free(struct function_layout *listing) {
    vec_free(&listing->starts);
    vec_free(&listing->jumps);
}

static struct span bytes_from(const struct function_layout *listing, size_t at) {
    return (struct span){listing->code.data + at, listing->code.size - at};
}

/* With data among the code no boundary or jump is certain, so nothing is listed. */
static void list_instructions(struct function_layout *listing) {
    for (size_t at = 0; at < listing->code.size && listing->code.size <= ACCESS_FUNCTION_LIMIT;) {
        struct x86_outline outline = x86_outline_decode(bytes_from(listing, at));
        if (!outline.length) {
            listing->starts.len = listing->jumps.len = 0;
            return;
        }
        vec_push(&listing->starts, (uint32_t)at);
        at += outline.length;
        if (outline.jumps)
            vec_push(&listing->jumps,
                     (struct jump){listing->starts.len - 1, at + (uint64_t)outline.distance});
    }
}

/* The index of the instruction that starts at `at`, or SIZE_MAX. */
static size_t index_of(const struct function_layout *listing, size_t at) {
    size_t low = 0, high = listing->starts.len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (listing->starts.items[middle] < at)
            low = middle + 1;
        else
            high = middle;
    }
    return low < listing->starts.len && listing->starts.items[low] == at ? low : SIZE_MAX;
}

static struct x86_step step_at(const struct function_layout *listing, size_t index) {
    return x86_step_decode(bytes_from(listing, listing->starts.items[index]));
}

static bool is_jump_target(const struct function_layout *listing, size_t index) {
    vec_for_each (jump, &listing->jumps)
        if (jump->to == listing->starts.items[index])
            return true;
    return false;
}

/* A compare and the branch after it retire as one, so the pair's access is the compare's. */
static size_t unfused(const struct function_layout *listing, size_t index) {
    bool is_pair = index && step_at(listing, index).is_branch && !is_jump_target(listing, index) &&
                   step_at(listing, index - 1).is_compare;
    return is_pair ? index - 1 : index;
}

/* Whether any of the ways to reach a jump target ends with an access. */
static bool may_follow_access(const struct function_layout *listing, size_t index) {
    vec_for_each (jump, &listing->jumps)
        if (jump->to == listing->starts.items[index] &&
            step_at(listing, unfused(listing, jump->from)).site.kind != SITE_NONE)
            return true;
    return index && step_at(listing, unfused(listing, index - 1)).site.kind != SITE_NONE;
}

/* A locked instruction takes far longer than a plain jump, so it most likely ran last. */
static bool follows_lock_or_plain_jump(const struct function_layout *listing, size_t index) {
    if (!index || listing->code.data[listing->starts.items[index - 1]] != LOCK_PREFIX)
        return false;
    vec_for_each (jump, &listing->jumps)
        if (jump->to == listing->starts.items[index] && step_at(listing, jump->from).is_branch)
            return false;
    struct access_site site = step_at(listing, index - 1).site;
    return site.kind == SITE_OPERAND && !site.overwrites;
}

static uint64_t fixed_part(const struct function_layout *listing, size_t index,
                           const struct access_site *site) {
    return (uint64_t)site->displacement + (site->is_relative ? listing->starts.items[index] : 0);
}

/* In `*p += 1` the load takes the wait, and the store that follows is hardly ever sampled. */
static bool is_stored_back(const struct function_layout *listing, size_t index,
                           const struct x86_step *load) {
    const struct access_site *own = &load->site;
    for (size_t i = index + 1; i < listing->starts.len && i - index <= UPDATE_LIMIT; i++) {
        struct x86_step step = step_at(listing, i);
        const struct access_site *site = &step.site;
        if (site->kind == SITE_OPERAND && site->flags & ACCESS_WRITES && site->base == own->base &&
            site->index == own->index && site->scale == own->scale &&
            fixed_part(listing, i, site) == fixed_part(listing, index, own))
            return true;
        if (step.leaves || step.writes & load->address_registers)
            break;
    }
    return false;
}

struct loop {
    struct x86_step steps[LOOP_LIMIT];
    size_t length, own; /* `own` is the place of the instruction in question */
};

static void find_innermost_loop(const struct function_layout *listing, size_t index,
                                struct loop *loop) {
    const uint32_t *starts = listing->starts.items;
    loop->length = 0;
    vec_for_each (jump, &listing->jumps) {
        if (jump->from < index || jump->to > starts[index])
            continue;
        size_t first = index;
        while (starts[first] > jump->to)
            first--;
        if (jump->from - first >= LOOP_LIMIT)
            return;
        loop->own = index - first;
        for (size_t i = first; i <= jump->from; i++)
            loop->steps[loop->length++] = step_at(listing, i);
        return;
    }
}

/* The registers that depend on what step `from` wrote, just before step `to` next runs. */
static uint16_t dependents(const struct loop *loop, size_t from, size_t to) {
    uint16_t tainted = loop->steps[from].writes;
    for (size_t at = (from + 1) % loop->length; at != to; at = (at + 1) % loop->length) {
        const struct x86_step *step = &loop->steps[at];
        bool depends = !step->is_call && tainted & (step->reads | step->address_registers);
        tainted = depends ? tainted | step->writes : tainted & (uint16_t)~step->writes;
    }
    return tainted;
}

static bool gives_base(const struct loop *loop, size_t from, size_t to) {
    const struct access_site *site = &loop->steps[to].site;
    return site->kind == SITE_OPERAND && site->base != NO_REGISTER &&
           dependents(loop, from, to) >> (unsigned)site->base & 1;
}

static bool is_chased(const struct loop *loop) {
    for (size_t i = 0; i < loop->length; i++) {
        const struct x86_step *step = &loop->steps[i];
        bool loads_pointer =
            step->site.flags == ACCESS_READS && !step->reads && step->site.size == sizeof(uint64_t);
        if (loads_pointer && gives_base(loop, i, i) && gives_base(loop, i, loop->own))
            return true;
    }
    return false;
}

static struct loop_traits traits_of(const struct function_layout *listing, size_t index) {
    struct loop loop;
    find_innermost_loop(listing, index, &loop);
    if (!loop.length)
        return (struct loop_traits){0};
    struct loop_traits traits = {.chases = is_chased(&loop)};
    const struct access_site *own = &loop.steps[loop.own].site;
    int64_t least = own->displacement, most = least;
    for (size_t i = 0; i < loop.length; i++) {
        const struct access_site *site = &loop.steps[i].site;
        if (site->kind != SITE_OPERAND || site->base != own->base || site->index != own->index ||
            site->size != own->size || site->flags != own->flags)
            continue;
        traits.copies++;
        least = site->displacement < least ? site->displacement : least;
        most = site->displacement > most ? site->displacement : most;
    }
    traits.spread = (uint64_t)most - (uint64_t)least;
    return traits;
}

static struct access_site access_in(const struct function_layout *listing, size_t at,
                                    bool is_precise) {
    size_t index = index_of(listing, at);
    if (index == SIZE_MAX)
        return (struct access_site){SITE_UNCLEAR};
    struct x86_step step = step_at(listing, index);
    /* A repeated instruction is interrupted in its midst, with its registers up to date. */
    if (step.is_repeated && step.site.kind != SITE_NONE) {
        step.site.overwrites = false;
        return step.site;
    }
    if (!is_precise) {
        bool is_join = !index || is_jump_target(listing, index);
        if (is_join && !follows_lock_or_plain_jump(listing, index))
            return (struct access_site){may_follow_access(listing, index) ? SITE_UNCLEAR
                                                                          : SITE_NONE};
        index = unfused(listing, index - 1);
        step = step_at(listing, index);
        step.site.is_bypassed = is_join;
    }
    step.site.back = (uint8_t)(at - listing->starts.items[index]);
    if (step.site.kind != SITE_OPERAND)
        return step.site;
    step.site.loop = traits_of(listing, index);
    if (!step.site.overwrites && is_stored_back(listing, index, &step))
        step.site.flags |= ACCESS_WRITES;
    return step.site;
}

struct access_site x86_access_in(struct span function, size_t at, bool is_precise) {
    AUTO(listing_free) struct function_layout listing = {function};
    list_instructions(&listing);
    return access_in(&listing, at, is_precise);
}

#define MOVE_TO_ARENA(arena, to, from)                                                             \
    ((to)->len = (from)->len,                                                                      \
     (to)->items = (from)->len ? (void *)arena_copy(arena, (from)->items,                          \
                                                    (from)->len * sizeof *(from)->items)           \
                               : NULL)

/* A large function is sampled at many places, and listing it takes a millisecond. */
static const struct function_layout *listing_of(struct decoder_memory *memory, struct span key,
                                                struct span code) {
    if (memory->by_function.len >= LISTING_LIMIT) {
        dict_free(&memory->by_function);
        arena_free(&memory->arena);
    }
    void **entry = dict_insert(&memory->by_function, NULL, key);
    struct function_layout *kept = *entry;
    if (!kept || kept->code.size != code.size) {
        AUTO(listing_free) struct function_layout fresh = {code};
        list_instructions(&fresh);
        kept = *entry = arena_new(&memory->arena, sizeof *kept);
        MOVE_TO_ARENA(&memory->arena, &kept->starts, &fresh.starts);
        MOVE_TO_ARENA(&memory->arena, &kept->jumps, &fresh.jumps);
    }
    kept->code = code;
    return kept;
}

struct access_site x86_access_site(struct decoder_memory *memory, struct image *image, uint32_t id,
                                   uint64_t address, bool is_precise) {
    uint64_t start, end;
    if (image_arch(image)->id != ARCH_X86_64 || !image_function_range(image, address, &start, &end))
        return (struct access_site){SITE_UNCLEAR};
    struct span code = image_code_at(image, start);
    if (end - start > code.size)
        return (struct access_site){SITE_UNCLEAR};
    code.size = (size_t)(end - start);
    struct span key = KEY_NUMBERS(id, start);
    return access_in(listing_of(memory, key, code), (size_t)(address - start), is_precise);
}
