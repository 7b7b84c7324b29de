#include "analysis/loops/sampled.h"

#include "analysis/annotate/code.h"
#include "analysis/loops/words.h"
#include "profile/own_code.h"
#include "symbols/loops/find.h"

/* A function with this share is worth opening its binary for. */
#define BINARY_SHARE 0.005

/* A RECORD_CODE or a RECORD_LOOPS. */
struct held_code {
    uint32_t module;
    uint64_t offset, size;
    struct attachment record;
};

/* A frame of a selected sample. */
struct used_frame {
    uint32_t module, frame;
    uint64_t offset;
};

struct finder {
    const struct selection *selection;
    const struct profile *profile;
    struct loop_search search;
    uint64_t *self, *total; /* weights by function, without regard to inlining */
    VEC(struct used_frame) frames;
    VEC(struct held_code) held;
    bool is_page;
    struct binaries binaries;
    struct sampled_loops found;
};

static uint32_t holder_of(const struct profile *profile, uint32_t number) {
    const struct profile_frame *frame = &profile->frames.items[number];
    return profile_place(profile, frame, frame->place_count - 1)->function;
}

static bool has_share(const struct finder *finder, uint64_t weight, double share) {
    return (double)weight >= share * (double)finder->selection->total.weight;
}

static int by_frame_place(const void *a, const void *b) {
    const struct used_frame *one = a, *other = b;
    return COMPARE(one->module, other->module) ?: COMPARE(one->offset, other->offset);
}

/* Under recursion a total is too high, which only makes a function seem worth looking at. */
static void find_used_frames(struct finder *finder) {
    const struct profile *profile = finder->profile;
    AUTO_FREE uint64_t *by_stack = memory_new(profile->stacks.len, sizeof *by_stack);
    AUTO_FREE uint64_t *by_frame = memory_new(profile->frames.len, sizeof *by_frame);
    vec_for_each (selected, &finder->selection->stacks) {
        by_stack[selected->stack] += selected->amount.weight | 1;
        finder->self[holder_of(profile, profile->stacks.items[selected->stack].frame)] +=
            selected->amount.weight;
    }
    for (size_t i = profile->stacks.len; i-- > STACK_END_COUNT;) {
        by_stack[profile->stacks.items[i].parent] += by_stack[i];
        by_frame[profile->stacks.items[i].frame] += by_stack[i];
    }
    for (uint32_t i = 0; i < profile->frames.len; i++)
        if (by_frame[i])
            finder->total[holder_of(profile, i)] += by_frame[i];
    for (uint32_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        if (by_frame[i] &&
            has_share(finder, finder->self[holder_of(profile, i)], finder->search.least_self) &&
            has_share(finder, finder->total[holder_of(profile, i)], finder->search.least_total))
            vec_push(
                &finder->frames,
                (struct used_frame){.module = frame->module, .frame = i, .offset = frame->offset});
    }
    vec_sort(&finder->frames, by_frame_place);
}

void looping_code_encode(const struct looping_code *code, uint64_t module, struct buffer *out) {
    buffer_add_uleb(out, module);
    buffer_add_uleb(out, code->offset);
    buffer_add_uleb(out, code->size);
    function_loops_encode(&code->found, out);
}

/* Leaves the loops in `bytes`. */
static bool read_loops_extent(struct span *bytes, struct code_extent *extent) {
    struct cursor in = cursor_of(*bytes);
    extent->module = cursor_uleb(&in);
    extent->offset = cursor_uleb(&in);
    extent->size = cursor_uleb(&in);
    *bytes = cursor_take(&in, in.left);
    return !in.failed;
}

static int by_code_place(const void *a, const void *b) {
    const struct held_code *one = a, *other = b;
    return COMPARE(one->module, other->module) ?: COMPARE(one->offset, other->offset);
}

static void list_held_code(struct finder *finder) {
    const struct profile *profile = finder->profile;
    AUTO(map_free) struct map modules = {0};
    for (uint32_t i = 0; i < profile->modules.len; i++) {
        const struct profile_module *module = &profile->modules.items[i];
        map_insert(&modules, map_pair(module->input, (uint32_t)module->recorded->id), NULL)->value =
            i;
    }
    for (uint32_t input = 0; input < profile->inputs.len; input++) {
        vec_for_each (attachment, &profile->inputs.items[input].recording->attachments) {
            struct attachment record = *attachment;
            struct code_extent extent = {0};
            finder->is_page |= record.kind == RECORD_LOOPS;
            bool is_valid =
                record.kind == RECORD_LOOPS
                    ? read_loops_extent(&record.bytes, &extent)
                    : record.kind == RECORD_CODE && function_code_extent(record.bytes, &extent);
            const struct map_entry *module =
                is_valid ? map_find(&modules, map_pair(input, (uint32_t)extent.module)) : NULL;
            if (module)
                vec_push(&finder->held, (struct held_code){.module = (uint32_t)module->value,
                                                           .offset = extent.offset,
                                                           .size = extent.size,
                                                           .record = record});
        }
    }
    vec_sort(&finder->held, by_code_place);
}

/* The viewer's engine has neither a disassembler nor binaries. `held` may be NULL. */
static bool read_code(struct finder *finder, const struct held_code *held,
                      const struct used_frame *frame, struct looping_code *looping) {
#ifdef __wasm__
    return false;
#else
    static const struct resolve_options usual_places = {0};
    const struct profile *profile = finder->profile;
    struct function_code *code = held ? function_code_decode(held->record.bytes) : NULL;
    uint64_t *total = &finder->total[holder_of(profile, frame->frame)];
    if (!code && !finder->is_page && *total && has_share(finder, *total, BINARY_SHARE) &&
        profile->modules.items[frame->module].recorded->info.kind == MODULE_FILE) {
        code = binary_code(binaries_open(&finder->binaries, profile, frame->module, &usual_places),
                           profile, frame->module, frame->offset);
        *total = code ? *total : 0; /* so that its other frames do not try again */
    }
    if (!code)
        return false;
    looping->offset = code->offset;
    looping->size = code->machine.bytes.size;
    looping->found = function_loops_find(code, source_is_of_library);
    function_code_free(code);
    return true;
#endif
}

static bool add_function(struct finder *finder, const struct held_code *held,
                         const struct used_frame *frame) {
    struct sampled_loops *found = &finder->found;
    struct looping_code looping = {.module = frame->module};
    if (held && held->record.kind == RECORD_LOOPS) {
        looping.offset = held->offset;
        looping.size = held->size;
        looping.found = function_loops_decode(held->record.bytes);
    } else if (!read_code(finder, held, frame, &looping)) {
        return false;
    }
    uint32_t first = (uint32_t)found->loops.len;
    vec_for_each (loop, &looping.found.loops) {
        uint32_t parent = loop->parent ? first + (uint32_t)loop->parent : 0;
        vec_push(&found->loops, (struct sampled_loop){
                                    .code = loop,
                                    .parent = parent,
                                    .depth = parent ? found->loops.items[parent - 1].depth + 1 : 0,
                                    .frame = frame->frame});
    }
    vec_push(&found->functions, looping);
    return true;
}

#define HOLDS(code, frame)                                                                         \
    ((code)->module == (frame)->module && (frame)->offset - (code)->offset < (code)->size)

/* Frames and code both ascend, so each function is read once. Notes which frames have code. */
static void place_frames(struct finder *finder, bool *has_code) {
    struct sampled_loops *found = &finder->found;
    size_t next_held = 0;
    vec_for_each (frame, &finder->frames) {
        struct held_code place = {.module = frame->module, .offset = frame->offset};
        while (next_held < finder->held.len &&
               by_code_place(&finder->held.items[next_held], &place) <= 0)
            next_held++;
        const struct held_code *held = next_held ? &finder->held.items[next_held - 1] : NULL;
        bool is_known = found->functions.len && HOLDS(vec_last(&found->functions), frame);
        if (!is_known && !add_function(finder, held && HOLDS(held, frame) ? held : NULL, frame))
            continue;
        const struct function_loops *loops = &vec_last(&found->functions)->found;
        uint32_t loop = function_loop_at(loops, frame->offset);
        found->by_frame[frame->frame] =
            loop ? (uint32_t)(found->loops.len - loops->loops.len) + loop : 0;
        has_code[frame->frame] = true;
    }
}

struct sampled_loops sampled_loops_find(const struct selection *selection,
                                        struct loop_search search) {
    const struct profile *profile = selection->profile;
    AUTO_FREE uint64_t *self = memory_new(profile->functions.len, sizeof *self);
    AUTO_FREE uint64_t *total = memory_new(profile->functions.len, sizeof *total);
    AUTO_FREE bool *has_code = memory_new(profile->frames.len, sizeof *has_code);
    struct finder finder = {
        .selection = selection,
        .profile = profile,
        .search = search,
        .self = self,
        .total = total,
        .found.by_frame = memory_new(profile->frames.len, sizeof(uint32_t)),
    };
    find_used_frames(&finder);
    if (finder.frames.len)
        list_held_code(&finder);
    place_frames(&finder, has_code);
    vec_for_each (selected, &selection->stacks)
        if (!has_code[profile->stacks.items[selected->stack].frame])
            amount_add(&finder.found.without_code, selected->amount);
    vec_free(&finder.frames);
    vec_free(&finder.held);
#ifndef __wasm__
    binaries_free(&finder.binaries);
#endif
    return finder.found;
}

void sampled_loops_free(struct sampled_loops *loops) {
    vec_for_each (function, &loops->functions)
        function_loops_free(&function->found);
    vec_free(&loops->functions);
    vec_free(&loops->loops);
    free(loops->by_frame);
}

static void add_loop_as_function(struct profile *profile, const struct sampled_loop *loop) {
    struct profile_function function = profile->functions.items[holder_of(profile, loop->frame)];
    AUTO_FREE char *name = loop_name(loop->code);
    function.name = function.plain_name = intern(&profile->strings, name);
    function.file = intern(&profile->strings, loop->code->file);
    function.line = (uint32_t)loop->code->line;
    vec_push(&profile->places, (struct place){.function = (uint32_t)profile->functions.len,
                                              .file = function.file,
                                              .line = function.line});
    vec_push(&profile->functions, function);
}

void profile_show_loops(struct profile *profile, struct selection *selection) {
    AUTO(sampled_loops_free)
    struct sampled_loops found = sampled_loops_find(selection, (struct loop_search){0});
    uint32_t first_place = (uint32_t)profile->places.len;
    vec_for_each (loop, &found.loops)
        add_loop_as_function(profile, loop);
    if (selection->focused) {
        selection->focused =
            memory_resize(selection->focused, profile->functions.len + 1, sizeof(bool));
        bool *of_loops = selection->focused + profile->functions.len - found.loops.len;
        vec_for_each (loop, &found.loops)
            *of_loops++ = selection->focused[holder_of(profile, loop->frame)];
    }
    for (uint32_t i = 0; i < profile->frames.len; i++) {
        struct profile_frame *frame = &profile->frames.items[i];
        uint32_t holder = profile->chains.items[frame->first_place + frame->place_count - 1];
        frame->first_place = (uint32_t)profile->chains.len;
        for (uint32_t loop = found.by_frame[i]; loop; loop = found.loops.items[loop - 1].parent)
            vec_push(&profile->chains, first_place + loop - 1);
        vec_push(&profile->chains, holder);
        frame->place_count = (uint32_t)profile->chains.len - frame->first_place;
    }
    selection->inlines = true;
}
