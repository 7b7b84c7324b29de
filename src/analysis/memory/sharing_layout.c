/* What lies where in a shared line, and what to do about it. */
#include "analysis/memory/sharing.h"

#include "profile/own_code.h"

#define ADD_ONCE(vec, value)                                                                       \
    ({                                                                                             \
        size_t at_ = 0;                                                                            \
        while (at_ < (vec)->len && (vec)->items[at_] != (value))                                   \
            at_++;                                                                                 \
        if (at_ == (vec)->len)                                                                     \
            vec_push(vec, value);                                                                  \
    })

static struct shared_part *part_at(const struct shared_line *line, unsigned offset) {
    vec_for_each (part, &line->parts)
        if (offset - part->offset < part->size)
            return part;
    return NULL;
}

static void add_named_parts(const struct data_labels *labels, struct shared_line *line) {
    vec_for_each (part, &labels->parts)
        if (part->pid == line->pid && part->line == line->address && part->size &&
            !part_at(line, part->offset))
            vec_push(&line->parts, (struct shared_part){part->offset, part->size,
                                                        interned(&labels->strings, part->name)});
}

static struct shared_part *part_for(struct shared_line *line, const struct access *access) {
    unsigned offset = (unsigned)(access->address % CACHE_LINE),
             size = access->size ? access->size : 1;
    size = size < CACHE_LINE - offset ? size : CACHE_LINE - offset;
    struct shared_part *part = part_at(line, offset);
    /* In a variable whose fields are not known, each place that is used is a part of its own. */
    bool is_coarse = part && part->size > size && part->size > sizeof(uint64_t);
    vec_for_each (exact, &line->parts)
        if (exact->offset == offset && exact->size <= size)
            return exact;
    if (part && !is_coarse)
        return part;
    vec_push(&line->parts, (struct shared_part){offset, size, part ? part->name : ""});
    return vec_last(&line->parts);
}

static int by_offset(const void *first, const void *second) {
    const struct shared_part *a = first, *b = second;
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(b->size, a->size);
}

static int ascending(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The writing line if it is the user's own. For a write in a library, the own line nearest to the
 * sample: that called the library or, for a look-ahead, is in the same loop. */
static const struct place *own_writer(const struct profile *profile, const uint8_t *ranks,
                                      const struct sighting *sighting) {
    const struct profile_frame *frame = &profile->frames.items[sighting->touch->frame];
    for (uint32_t level = 0; level < frame->place_count; level++) {
        const struct place *place = profile_place(profile, frame, level);
        if (ranks[place->function] == RANK_OWN)
            return place;
    }
    uint32_t stack = profile->samples.stack[sighting->sample];
    struct own_place own =
        stack_is_root(stack) ? (struct own_place){0} : own_place_of(profile, ranks, stack);
    const struct place *writer = profile_place(profile, frame, 0);
    return own.place && own.rank > ranks[writer->function] ? own.place : writer;
}

static uint32_t busiest_writer(const struct profile *profile, const uint8_t *ranks,
                               const struct sighting *group, size_t count) {
    AUTO(map_free) struct map votes = {0};
    uint32_t best = 0;
    uint64_t most = 0;
    for (const struct sighting *one = group; one < group + count; one++) {
        if (!(one->touch->access->flags & ACCESS_WRITES))
            continue;
        uint32_t place = (uint32_t)(own_writer(profile, ranks, one) - profile->places.items);
        uint64_t have = ++map_insert(&votes, place, NULL)->value;
        best = have > most ? place : best;
        most = have > most ? have : most;
    }
    return best;
}

void sharing_lay_out(const struct sharing *sharing, const struct sighting *group, size_t count,
                     const uint8_t *ranks, bool inlines, struct shared_line *line) {
    const struct data_objects *data = &sharing->data;
    add_named_parts(&data->labels.items[group->touch->input], line);
    line->place = busiest_writer(data->profile, ranks, group, count);
    uint64_t most = 0;
    for (size_t i = 0; i < count; i++) {
        const struct touch *touch = group[i].touch;
        struct shared_part *part = part_for(line, touch->access);
        uint64_t tid = group[i].tid;
        uint32_t place = touch_place(data, touch, inlines);
        bool writes = touch->access->flags & ACCESS_WRITES;
        ++*(writes ? &part->writes : &part->reads);
        *(writes ? &part->write_samples : &part->read_samples) += !group[i].ahead;
        ADD_ONCE(&part->tids, tid);
        ADD_ONCE(&line->tids, tid);
        ADD_ONCE(&part->places, place);
        if (touch->object == NO_OBJECT)
            continue;
        part->object = &data->objects.items[touch->object];
        if (part->reads + part->writes > most) {
            most = part->reads + part->writes;
            line->object = part->object;
        }
    }
    vec_sort(&line->parts, by_offset);
    vec_sort(&line->tids, ascending);
    vec_for_each (part, &line->parts)
        vec_sort(&part->tids, ascending);
}

static const struct shared_part *touched_part(const struct shared_line *line, unsigned offset) {
    const struct shared_part *found = line->parts.items;
    vec_for_each (part, &line->parts)
        if (part->tids.len && part->offset <= offset)
            found = part;
    return found;
}

static char *part_name(const struct shared_part *part, bool needs_offset) {
    if (!*part->name)
        return string_format("the data at offset %u", part->offset);
    return needs_offset ? string_format("%s at offset %u", part->name, part->offset)
                        : string_copy(part->name);
}

/* Members of two elements of one array are parted by parting the elements: "a[0].x" and "a[1].y"
 * become "a[0]" and "a[1]". */
static void cut_to_elements(char *first, char *second) {
    size_t same = 0;
    bool in_index = false;
    for (; first[same] && first[same] == second[same]; same++)
        in_index = first[same] == '[' || (in_index && first[same] != ']');
    char *first_end = strchr(first + same, ']'), *second_end = strchr(second + same, ']');
    if (in_index && first_end && second_end)
        first_end[1] = second_end[1] = '\0';
}

char *sharing_advice(const struct shared_line *line) {
    const struct shared_part *one = touched_part(line, line->clash[0]),
                             *other = touched_part(line, line->clash[1]);
    if (!line->is_false) {
        AUTO_FREE char *name = part_name(one, false);
        return string_format("The threads use the same bytes, so padding will not help: give each "
                             "its own copy of %s and combine them later, or write it less often.",
                             name);
    }
    bool are_namesakes = strcmp(one->name, other->name) == 0;
    AUTO_FREE char *first = part_name(one < other ? one : other, are_namesakes);
    AUTO_FREE char *second = part_name(one < other ? other : one, are_namesakes);
    cut_to_elements(first, second);
    return string_format("Move %s and %s into different cache lines, by aligning each to %d bytes.",
                         first, second, CACHE_LINE);
}

char *near_miss_text(const struct near_miss *miss) {
    if (miss->kind == MAY_NOT_RUN)
        return string_format("Threads may use bytes only %u apart in a line of %s, one writing. It "
                             "is behind a branch that was never seen taken: if it is taken often, "
                             "align each to %d bytes.",
                             miss->distance, miss->object, CACHE_LINE);
    if (miss->kind == NEVER_AT_ONCE)
        return string_format(
            "Threads took turns on one CPU at a line of %s, one writing. They would "
            "contend if they ran at once: record again with CPUs to spare.",
            miss->object);
    return string_format(
        "Threads use bytes only %u apart in %s, and one writes. Chance put a line's "
        "end between them in this run: align each to %d bytes.",
        miss->distance, miss->object, CACHE_LINE);
}
