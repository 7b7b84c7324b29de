/* The tables of frames and of stacks. Merging moves both into the profile, so they are renumbered
 * only as they are joined. */
#include "recording/join.h"
#include "recording/reader.h"

uint32_t reader_frame(struct reader *reader, uint64_t id) {
    return FIND_OR_STAND_IN(&reader->ids[ID_FRAME], id, &reader->recording->frames,
                            (struct recorded_frame){.module = reader_module(reader, UINT64_MAX)});
}

static void read_frames(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    struct table_reader table;
    table_open(in, FRAME_COLUMNS, &table);
    if (!reader_define(reader, in, ID_FRAME, table.first_id, recording->frames.len, table.rows))
        return;
    for (size_t row = 0; row < table.rows; row++)
        vec_push(&recording->frames,
                 (struct recorded_frame){
                     .offset = table_step(&table, FRAME_OFFSET),
                     .module = reader_module(reader, table_number(&table, FRAME_MODULE)),
                     .into_function = (uint32_t)table_number(&table, FRAME_INTO_FUNCTION),
                 });
    table_close(&table, in);
}

static void join_frames(struct join *join, const struct recording *part) {
    vec_for_each (frame, &part->frames)
        vec_push(&join->numbers.ids[ID_FRAME],
                 writer_frame(join->writer, renumbered(&join->numbers, ID_MODULE, frame->module),
                              frame->offset, frame->into_function, NULL));
}

static void free_frames(struct recording *recording) {
    vec_free(&recording->frames);
}

const struct record_type frames_type = {
    .kind = RECORD_FRAMES,
    .read = read_frames,
    .join = WRITES(join_frames),
    .free = free_frames,
};

static void add_stack(struct reader *reader, uint32_t parent, uint32_t frame) {
    if (parent >= reader->stack_depths.len ||
        reader->stack_depths.items[parent] >= STACK_DEPTH_LIMIT)
        parent = STACK_DAMAGED;
    vec_push(&reader->recording->stacks, (struct recorded_stack){parent, frame});
    vec_push(&reader->stack_depths, (uint16_t)(reader->stack_depths.items[parent] + 1));
}

uint32_t reader_stack(struct reader *reader, uint64_t id) {
    struct id_map *stacks = &reader->ids[ID_STACK];
    uint32_t index = id_map_find(stacks, id);
    if (index == NO_INDEX && !stacks->stand_in) {
        add_stack(reader, STACK_DAMAGED, reader_frame(reader, UINT64_MAX));
        stacks->stand_in = (uint32_t)reader->stack_depths.len;
    }
    return index == NO_INDEX ? stacks->stand_in - 1 : index;
}

/* A caller's stack or a root. Stacks come first, in case damage to the header hid the version. */
static uint32_t find_parent(const struct reader *reader, uint64_t id) {
    uint32_t index = id_map_find(&reader->ids[ID_STACK], id);
    uint64_t roots = reader->recording->format_version == 1 ? FORMAT_1_ROOTS : STACK_END_COUNT;
    return index == NO_INDEX && id < roots ? (uint32_t)id : index;
}

static void read_stacks(struct reader *reader, struct cursor *in) {
    struct table_reader table;
    table_open(in, STACK_COLUMNS, &table);
    if (!reader_define(reader, in, ID_STACK, table.first_id, reader->stack_depths.len, table.rows))
        return;
    for (size_t row = 0; row < table.rows; row++) {
        uint64_t parent = table.first_id + row - 1 - table_number(&table, STACK_PARENT);
        uint64_t frame = id_decode(table_number(&table, STACK_FRAME), &table.state[STACK_FRAME]);
        add_stack(reader, find_parent(reader, parent), reader_frame(reader, frame));
    }
    table_close(&table, in);
}

static void join_stacks(struct join *join, const struct recording *part) {
    u32_vec *ids = &join->numbers.ids[ID_STACK];
    for (uint32_t i = 0; i < part->stacks.len; i++) {
        const struct recorded_stack *stack = &part->stacks.items[i];
        vec_push(ids, i < STACK_END_COUNT
                          ? i
                          : writer_stack(join->writer, ids->items[stack->parent],
                                         renumbered(&join->numbers, ID_FRAME, stack->frame)));
    }
}

static void free_stacks(struct recording *recording) {
    vec_free(&recording->stacks);
}

const struct record_type stacks_type = {
    .kind = RECORD_STACKS,
    .read = read_stacks,
    .join = WRITES(join_stacks),
    .free = free_stacks,
};
