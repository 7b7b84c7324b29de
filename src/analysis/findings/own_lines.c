#include "analysis/findings/own_lines.h"

#include "profile/own_code.h"

#define NO_PLACE UINT32_MAX

enum {
    FAIR_ONE_IN = 8, /* of the hottest function's time */
    MOST_LINES = 8,
};

/* A place and its rank in one number, of which the higher rank gives the higher. */
#define RANK_SHIFT 30
#define PLACE_MASK ((UINT32_C(1) << RANK_SHIFT) - 1)

/* By frame: the innermost of its places of the highest rank. The caller frees them. */
static uint32_t *rank_frames(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    AUTO_FREE uint8_t *ranks = code_ranks(profile);
    uint32_t *best = memory_new(profile->frames.len, sizeof *best);
    for (size_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        for (uint32_t level = frame->place_count;
             level-- > selection_first_level(selection, frame);) {
            uint32_t rank = ranks[profile_place(profile, frame, level)->function];
            if (rank >= best[i] >> RANK_SHIFT)
                best[i] = rank << RANK_SHIFT | profile->chains.items[frame->first_place + level];
        }
    }
    return best;
}

/* By stack: its nearest own place, or NO_PLACE where all its code is the system's. */
static uint32_t *nearest_own_places(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    AUTO_FREE uint32_t *by_frame = rank_frames(selection);
    uint32_t *places = memory_new(profile->stacks.len, sizeof *places);
    for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++) {
        uint32_t here = by_frame[profile->stacks.items[stack].frame];
        uint32_t above = places[profile->stacks.items[stack].parent];
        places[stack] = here >> RANK_SHIFT >= above >> RANK_SHIFT ? here : above;
    }
    for (size_t i = 0; i < profile->stacks.len; i++)
        places[i] = places[i] >> RANK_SHIFT == RANK_SYSTEM ? NO_PLACE : places[i] & PLACE_MASK;
    return places;
}

/* A line, and one function in which its time is spent. */
struct use {
    uint32_t place, function;
    struct amount amount;
};

typedef VEC(struct use) use_vec;

static void add_use(use_vec *uses, struct map *numbers, const struct selection *selection,
                    uint32_t frame, uint32_t place, struct amount amount) {
    const struct profile_frame *leaf = &selection->profile->frames.items[frame];
    uint32_t function =
        profile_place(selection->profile, leaf, selection_first_level(selection, leaf))->function;
    struct map_entry *entry = map_insert(numbers, map_pair(place, function), NULL);
    if (!entry->value) {
        vec_push(uses, (struct use){.place = place, .function = function});
        entry->value = uses->len;
    }
    amount_add(&uses->items[entry->value - 1].amount, amount);
}

static use_vec find_uses(const struct selection *like) {
    const struct profile *profile = like->profile;
    struct selection selection = like->own ? selection_with_libraries(like) : *like;
    AUTO_FREE uint32_t *places = nearest_own_places(&selection);
    /* By frame: the samples in it since its own place last changed, which it seldom does. */
    AUTO_FREE struct use *latest = memory_new(profile->frames.len, sizeof *latest);
    AUTO(map_free) struct map numbers = {0};
    use_vec uses = {0};
    vec_for_each (selected, &selection.stacks) {
        uint32_t place = places[selected->stack];
        uint32_t frame = profile->stacks.items[selected->stack].frame;
        if (place == NO_PLACE)
            continue;
        if (latest[frame].place != place && latest[frame].amount.samples) {
            add_use(&uses, &numbers, like, frame, latest[frame].place, latest[frame].amount);
            latest[frame].amount = (struct amount){0};
        }
        latest[frame].place = place;
        amount_add(&latest[frame].amount, selected->amount);
    }
    for (uint32_t frame = 0; frame < profile->frames.len; frame++)
        if (latest[frame].amount.samples)
            add_use(&uses, &numbers, like, frame, latest[frame].place, latest[frame].amount);
    if (like->own)
        vec_free(&selection.stacks);
    return uses;
}

static int heaviest_use_first(const void *a, const void *b) {
    const struct use *one = a, *other = b;
    return amount_order(one->amount, other->amount)
               ?: COMPARE(one->place, other->place) ?: COMPARE(one->function, other->function);
}

static int costliest_first(const void *a, const void *b) {
    const struct own_line *one = a, *other = b;
    return amount_order(one->amount, other->amount) ?: COMPARE(one->place, other->place);
}

/* `uses` are sorted, and not empty. */
static const struct use *use_of_hottest(const struct profile *profile, const use_vec *uses) {
    AUTO_FREE uint64_t *weights = memory_new(profile->functions.len, sizeof *weights);
    vec_for_each (use, uses)
        weights[use->function] += use->amount.weight;
    const struct use *hottest = uses->items;
    vec_for_each (use, uses)
        hottest = weights[use->function] > weights[hottest->function] ? use : hottest;
    return hottest;
}

own_line_vec own_lines_find(const struct selection *selection, size_t count) {
    const struct profile *profile = selection->profile;
    AUTO_VEC use_vec uses = find_uses(selection);
    own_line_vec lines = {0};
    if (!uses.len || !count)
        return lines;
    vec_sort(&uses, heaviest_use_first);
    const struct use *hottest = use_of_hottest(profile, &uses);
    AUTO_FREE uint32_t *numbers = memory_new(profile->places.len, sizeof *numbers);
    vec_for_each (use, &uses) {
        if (!numbers[use->place]) {
            const struct use *named = use->place == hottest->place ? hottest : use;
            bool is_elsewhere = named->function != profile->places.items[use->place].function;
            vec_push(&lines, (struct own_line){.place = use->place,
                                               .callee = is_elsewhere ? 1 + named->function : 0,
                                               .callee_amount = named->amount});
            numbers[use->place] = (uint32_t)lines.len;
        }
        amount_add(&lines.items[numbers[use->place] - 1].amount, use->amount);
    }
    vec_sort(&lines, costliest_first);
    for (size_t i = count; i < lines.len && i < MOST_LINES; i++)
        if (lines.items[i].place == hottest->place)
            count = i + 1;
    lines.len = lines.len < count ? lines.len : count;
    return lines;
}

flat_vec own_functions_find(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    AUTO_FREE uint32_t *numbers = memory_new(profile->functions.len, sizeof *numbers);
    struct selection whole = selection->own ? selection_with_libraries(selection) : *selection;
    AUTO_FREE uint32_t *places = nearest_own_places(&whole);
    AUTO_FREE struct amount *by_place = memory_new(profile->places.len, sizeof *by_place);
    vec_for_each (selected, &whole.stacks)
        if (places[selected->stack] != NO_PLACE)
            amount_add(&by_place[places[selected->stack]], selected->amount);
    if (selection->own)
        vec_free(&whole.stacks);
    flat_vec rows = {0};
    for (size_t place = 0; place < profile->places.len; place++) {
        uint32_t function = profile->places.items[place].function;
        if (!by_place[place].samples)
            continue;
        if (!numbers[function]) {
            vec_push(&rows, (struct flat_row){.key = function});
            numbers[function] = (uint32_t)rows.len;
        }
        struct flat_row *row = &rows.items[numbers[function] - 1];
        amount_add(&row->self, by_place[place]);
        row->total = row->self;
    }
    flat_sort_by_total(&rows);
    return rows;
}

bool own_function_leads(const struct selection *selection, const flat_vec *own,
                        const flat_vec *rows) {
    return own->len && rows->len && selection->profile->functions.items[own->items->key].file &&
           own->items->self.weight >= rows->items->self.weight / FAIR_ONE_IN;
}
