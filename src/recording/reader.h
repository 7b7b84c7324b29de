/* The state of reading one file, and what it offers the descriptors of record_type.h. */
#pragma once

#include "recording/record_type.h"
#include "recording/sample_sums.h"

#define NO_INDEX UINT32_MAX
#define DAMAGED "[damaged]" /* the name of a stand-in for what a damaged chunk held */

/* Bytes that a part takes by the time that it is named and in a profile. */
enum {
    MODULE_COST = 3000,
    FRAME_COST = 400,
    STACK_COST = 24,
    PLACE_COST = 20,
    ROW_COST = 32,
    SPAN_COST = 48,
    ACCESS_COST = 256,
    RECORD_COST = 160, /* for any other fact: a thread, a note, a symbol, a function, a string */
};

/* From the ids in a file, which ascend but have gaps where chunks were lost, to indexes. */
struct id_run {
    uint64_t first_id;
    uint32_t first_index, count;
};

struct id_map {
    VEC(struct id_run) runs;
    uint32_t stand_in; /* 1 + the index that stands for lost ids, once there is one */
};

static inline uint32_t id_map_find(const struct id_map *map, uint64_t id) {
    size_t after = map->runs.len == 1 ? 1 : vec_upper_bound(&map->runs, first_id, id);
    if (!after)
        return NO_INDEX;
    const struct id_run *run = &map->runs.items[after - 1];
    return id - run->first_id < run->count ? run->first_index + (uint32_t)(id - run->first_id)
                                           : NO_INDEX;
}

struct reader {
    struct recording *recording;
    struct id_map ids[ID_KINDS]; /* but for locks, which format 1 defines in no order: */
    struct map locks;
    VEC(uint16_t) stack_depths, label_depths;
    struct sample_sums sums; /* its `rows` are NULL if samples are kept apart */
    bool needs_every_sample; /* something was met that refers to single samples */
    uint64_t memory_limit;
    uint64_t other_memory; /* see reader_memory_claimed */
    size_t longest_module_name;
};

/* What all that was read so far will take, by the time that it is named and in a profile. */
uint64_t reader_memory_claimed(const struct reader *reader);
/* A copy that lives as long as the recording's modules. */
struct span reader_keep(struct reader *reader, struct span bytes);
/* Gives `count` ids from `first_id` the indexes from `first_index`. Returns false, with `in`
 * failed, if it had failed before or if the ids do not come after all earlier ones. */
bool reader_define(struct reader *reader, struct cursor *in, enum id_kind kind, uint64_t first_id,
                   size_t first_index, uint64_t count);

/* The index of `id` among `items`. If its record was lost, that of the stand-in which the last
 * argument makes, and which is added when it is first needed. */
#define FIND_OR_STAND_IN(map, id, items, ...)                                                      \
    ({                                                                                             \
        uint32_t index_ = id_map_find(map, id);                                                    \
        if (index_ == NO_INDEX && !(map)->stand_in) {                                              \
            vec_push(items, __VA_ARGS__);                                                          \
            (map)->stand_in = (uint32_t)(items)->len;                                              \
        }                                                                                          \
        index_ == NO_INDEX ? (map)->stand_in - 1 : index_;                                         \
    })

/* The index for an id, or of a stand-in if its record was lost. */
uint32_t reader_event(struct reader *reader, uint64_t id);
uint32_t reader_process(struct reader *reader, uint64_t id);
uint32_t reader_thread(struct reader *reader, uint64_t id);
uint32_t reader_module(struct reader *reader, uint64_t id);
uint32_t reader_frame(struct reader *reader, uint64_t id);
uint32_t reader_stack(struct reader *reader, uint64_t id);
uint32_t reader_lock(struct reader *reader, uint64_t id);
uint32_t reader_labels(struct reader *reader, uint64_t id);

struct table_reader {
    uint64_t first_id;
    size_t rows;
    struct cursor columns[MOST_COLUMNS];
    uint64_t state[MOST_COLUMNS]; /* of each column's encoding */
};

/* Fails unless every column has at least a byte for each row, which bounds `rows`. */
bool table_open(struct cursor *in, size_t columns, struct table_reader *table);
/* Fails `in` if a column was not valid. */
void table_close(const struct table_reader *table, struct cursor *in);

static inline uint64_t table_number(struct table_reader *table, size_t column) {
    return cursor_uleb(&table->columns[column]);
}

static inline uint64_t table_step(struct table_reader *table, size_t column) {
    return step_decode(table_number(table, column), &table->state[column]);
}

/* The column of accesses of the samples from `first_sample` on, which were just read. */
void read_accesses(struct reader *reader, struct cursor *in, size_t first_sample);
/* Once all is read: gives the waits of format 1 their locks as labels. */
void upgrade_waits(struct reader *reader);

/* Once all is read: carries out the symbols that have `moved_to`. */
void reader_move_frames(struct recording *recording);
