#include "analysis/memory/memory.h"

#include "analysis/memory/bursts.h"

#include <inttypes.h>

/* In a larger block without a type, an offset is more likely an element than a field. */
enum {
    LARGEST_PLAIN_STRUCTURE = 512,
    LEAST_VOTING_PART = 5,
};

struct error *memory_check(const struct selection *selection) {
    uint64_t flags = profile_address_flags(selection->profile);
    if (flags & EVENT_ESTIMATED_ADDRESSES && flags & EVENT_MEASURED_ADDRESSES)
        return error_hint(
            error_new("some of the files have measured addresses, and some estimated"),
            "one kind at a time");
    if (!flags)
        return error_hint(error_new("the recording has no memory accesses"),
                          "scorch record -A memory -- COMMAND");
    return NULL;
}

/* The item of `vec` for which `*number` holds 1 + its index. For 0, a new one that is zero. */
#define ITEM_FOR(number, vec)                                                                      \
    ({                                                                                             \
        uint64_t *number_ = (number);                                                              \
        if (!*number_) {                                                                           \
            *number_ = (vec)->len + 1;                                                             \
            vec_resize(vec, (size_t)*number_);                                                     \
        }                                                                                          \
        &(vec)->items[*number_ - 1];                                                               \
    })

/* Leaves out the numbers of elements, and the elements of the object itself. */
static void add_path(struct buffer *name, const char *path) {
    while (!name->len && *path == '[' && strchr(path, ']'))
        path = strchr(path, ']') + 1;
    path += *path == '.';
    buffer_add_text(name, name->len && *path && *path != '[' ? "." : "");
    for (bool in_index = false; *path; path++) {
        in_index &= *path != ']';
        if (!in_index)
            buffer_add_byte(name, (uint8_t)*path);
        in_index |= *path == '[';
    }
}

static void add_field(struct memory_profile *memory, const struct touch *touch,
                      struct amount amount) {
    const struct data_label *label = touch->label;
    const struct holder *holder = &touch->access->holder;
    struct field_use seen = {.type = touch_string(&memory->data, touch, label->type),
                             .offset = label->field_offset,
                             .size = label->field_size};
    AUTO(buffer_free) struct buffer name = {0};
    if (holder->kind == HOLDER_STACK)
        buffer_add_text(&name, touch_string(&memory->data, touch, label->variable));
    add_path(&name, touch_string(&memory->data, touch, label->field));
    if (!label->type && holder->kind == HOLDER_HEAP && !label->variable &&
        memory->data.objects.items[touch->object].size <= LARGEST_PLAIN_STRUCTURE) {
        buffer_printf(&name, "+%" PRIu64, holder->offset);
        seen =
            (struct field_use){.type = "", .offset = holder->offset, .size = touch->access->size};
    }
    if (!name.len)
        return;
    uint64_t *number = dict_insert(&memory->fields, NULL, buffer_span(&name), key_text(seen.type),
                                   KEY_NUMBERS(touch->object));
    struct field_use *field = ITEM_FOR(number, &memory->rows.items[touch->object].fields);
    if (!field->name) {
        *field = seen;
        field->name = arena_copy(&memory->data.arena, name.items, name.len);
    }
    amount_add(&field->amount, amount);
}

static void add_vote(struct pattern_votes *votes, struct pattern pattern, struct amount amount) {
    votes->weights[pattern.kind] += amount.weight;
    uint64_t *lead = &votes->leads[pattern.kind];
    if (votes->strides[pattern.kind] == pattern.stride) {
        *lead += amount.weight;
    } else if (*lead >= amount.weight) {
        *lead -= amount.weight;
    } else {
        votes->strides[pattern.kind] = pattern.stride;
        *lead = amount.weight - *lead;
    }
}

struct pattern votes_winner(const struct pattern_votes *votes) {
    enum pattern_kind best = PATTERN_UNKNOWN + 1;
    for (enum pattern_kind kind = best; kind < PATTERN_KINDS; kind++)
        best = votes->weights[kind] > votes->weights[best] ? kind : best;
    if (votes->weights[best] <= votes->weights[PATTERN_UNKNOWN] / LEAST_VOTING_PART)
        return (struct pattern){PATTERN_UNKNOWN};
    return (struct pattern){best, votes->strides[best]};
}

static void add_source(struct source_counts *counts, const struct access *access) {
    struct data_source source = data_source_decode(access->source);
    counts->samples++;
    counts->levels[source.level]++;
    counts->remote += source.is_remote;
    counts->tlb_misses += source.missed_tlb;
    counts->contended += source.is_contended;
    counts->timed += access->latency != 0;
    counts->cycles += access->latency;
}

static void add_touch(struct memory_profile *memory, const struct selection *selection,
                      const struct touch *touch, struct burst_finding burst, struct amount amount,
                      struct amount store) {
    const struct touch *located =
        touch->access->basis == ACCESS_OVERWRITTEN ? burst.typical : touch;
    if (!located || located->object == NO_OBJECT) {
        amount_add(&memory->unknown, amount);
        return;
    }
    struct object_use *use = &memory->rows.items[located->object];
    amount_add(&use->amount, amount);
    amount_add(&use->stores, store);
    use->writes += (touch->access->flags & ACCESS_WRITES) != 0;
    use->from_bursts += located != touch;
    add_field(memory, located, amount);
    uint32_t place = touch_place(&memory->data, touch, selection->inlines);
    struct line_use *line = ITEM_FOR(
        &map_insert(&memory->lines, map_pair(located->object, place), NULL)->value, &use->lines);
    line->place = place;
    amount_add(&line->amount, amount);
    add_vote(&line->votes, burst.pattern, amount);
    add_vote(&use->votes, burst.pattern, amount);
    if (memory->is_measured && !memory->ranks_faults && (!store.samples || memory->ranks_stores))
        add_source(&use->sources, touch->access);
    amount_add(&memory->located, amount);
}

static void add_fault(struct memory_profile *memory, const struct selection *selection,
                      const struct touch *touch, struct amount amount) {
    uint32_t place = touch_place(&memory->data, touch, selection->inlines);
    struct fault_use *fault = ITEM_FOR(
        &map_insert(&memory->fault_places, map_pair(place, touch->object) & INT64_MAX, NULL)->value,
        &memory->faults);
    fault->place = place;
    amount_add(&fault->amount, amount);
    if (touch->object != NO_OBJECT) {
        fault->object = &memory->data.objects.items[touch->object];
        memory->rows.items[touch->object].faults += amount.weight;
    }
}

static uint64_t flags_of(const struct profile *profile, size_t sample) {
    return profile->events.items[profile->samples.event[sample]].info.flags;
}

static bool is_measured_as(const struct profile *profile, const struct touch *touch,
                           enum operation operation) {
    uint64_t flags = touch->sample == NO_SAMPLE ? 0 : flags_of(profile, touch->sample);
    return flags & EVENT_MEASURED_ADDRESSES &&
           data_source_operation(touch->access->source, flags) == operation;
}

static bool has_measured(const struct data_objects *data, enum operation operation) {
    vec_for_each (touch, &data->touches)
        if (is_measured_as(data->profile, touch, operation))
            return true;
    return false;
}

static uint64_t ranked_flag(const struct memory_profile *memory) {
    return memory->ranks_faults  ? EVENT_FAULT_ADDRESSES
           : memory->is_measured ? EVENT_MEASURED_ADDRESSES
                                 : EVENT_ESTIMATED_ADDRESSES;
}

static void add_touches(struct memory_profile *memory, const struct selection *selection) {
    const struct profile *profile = selection->profile;
    AUTO_VEC burst_finding_vec bursts =
        memory->ranks_faults ? (burst_finding_vec){0} : bursts_study(&memory->data);
    vec_for_each (touch, &memory->data.touches) {
        if (touch->sample == NO_SAMPLE || !selection_filter_passes(selection, touch->sample) ||
            touch_is_scorchs_own(&memory->data, touch))
            continue;
        uint64_t flags = flags_of(profile, touch->sample);
        struct amount amount = {profile_sample_weight(profile, touch->sample), 1};
        if (flags & EVENT_FAULT_ADDRESSES)
            add_fault(memory, selection, touch, amount);
        if (!(flags & ranked_flag(memory)))
            continue;
        struct amount store = {0};
        if (is_measured_as(profile, touch, OPERATION_STORE)) {
            store = amount;
            amount_add(&memory->all_stores, store);
            amount.weight = memory->ranks_stores ? amount.weight : 0;
        } else if (touch->access->latency) {
            amount.weight *= touch->access->latency;
        }
        if (flags & EVENT_MEASURED_ADDRESSES)
            amount_add(&memory->total, amount);
        add_touch(memory, selection, touch, bursts_around(&bursts, &memory->data, touch), amount,
                  store);
    }
}

static void add_totals(struct memory_profile *memory, const struct selection *selection,
                       const struct input *input) {
    const struct profile *profile = selection->profile;
    for (size_t i = input->first_sample; i < input->first_sample + input->sample_count; i++) {
        if (!selection_filter_passes(selection, i))
            continue;
        struct amount amount = {profile_sample_weight(profile, i), 1};
        if (sample_is_scorchs_own(profile, i)) {
            if (flags_of(profile, i) & ranked_flag(memory))
                amount_add(&memory->own, amount);
            continue;
        }
        if (flags_of(profile, i) & EVENT_FAULT_ADDRESSES)
            amount_add(&memory->all_faults, amount);
        if (flags_of(profile, i) & ranked_flag(memory) & ~(uint64_t)EVENT_MEASURED_ADDRESSES)
            amount_add(&memory->total, amount);
    }
}

#define HEAVIER_FIRST(name, type, tie)                                                             \
    static int name(const void *first, const void *second) {                                       \
        const type *a = first, *b = second;                                                        \
        int order = amount_order(a->amount, b->amount);                                            \
        return order ? order : (tie);                                                              \
    }

HEAVIER_FIRST(compare_objects, struct object_use, strcmp(a->object->name, b->object->name))
HEAVIER_FIRST(compare_fields, struct field_use, strcmp(a->name, b->name))
HEAVIER_FIRST(compare_lines, struct line_use, COMPARE(a->place, b->place))
HEAVIER_FIRST(compare_faults, struct fault_use, COMPARE(a->place, b->place))

void memory_profile_make(const struct selection *selection, struct memory_profile *memory) {
    const struct profile *profile = selection->profile;
    *memory = (struct memory_profile){
        .is_measured = profile_address_flags(profile) & EVENT_MEASURED_ADDRESSES,
        .ranks_faults = profile->events.items[selection->event].info.flags & EVENT_FAULT_ADDRESSES,
    };
    data_objects_make(profile, &memory->data);
    memory->ranks_stores = !memory->ranks_faults && !has_measured(&memory->data, OPERATION_LOAD) &&
                           has_measured(&memory->data, OPERATION_STORE);
    vec_for_each (object, &memory->data.objects)
        vec_push(&memory->rows, (struct object_use){object});
    add_touches(memory, selection);
    vec_for_each (input, &profile->inputs)
        if (input_has_addresses(input))
            add_totals(memory, selection, input);
    vec_sort(&memory->rows, compare_objects);
    while (memory->rows.len && !vec_last(&memory->rows)->amount.samples)
        memory->rows.len--;
    vec_for_each (use, &memory->rows) {
        vec_sort(&use->fields, compare_fields);
        vec_sort(&use->lines, compare_lines);
    }
    vec_sort(&memory->faults, compare_faults);
}

void memory_profile_free(struct memory_profile *memory) {
    vec_for_each (use, &memory->rows) {
        vec_free(&use->fields);
        vec_free(&use->lines);
    }
    vec_free(&memory->rows);
    vec_free(&memory->faults);
    dict_free(&memory->fields);
    map_free(&memory->lines);
    map_free(&memory->fault_places);
    data_objects_free(&memory->data);
}
