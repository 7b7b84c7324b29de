/* The records of labels, and the table of spans. */
#include "recording/join.h"
#include "recording/reader.h"

/* A lost label counts as none. */
uint32_t reader_labels(struct reader *reader, uint64_t id) {
    uint32_t index = id_map_find(&reader->ids[ID_LABEL], id);
    return index == NO_INDEX ? 0 : index;
}

static void read_label(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    uint64_t id = cursor_uleb(in);
    struct label_info label;
    fields_decode(label_fields, in, &recording->arena, &label);
    label.parent = reader_labels(reader, label.parent);
    uint16_t depth = (uint16_t)(reader->label_depths.items[label.parent] + 1);
    if (depth > LABEL_DEPTH_LIMIT)
        cursor_fail(in);
    if (!reader_define(reader, in, ID_LABEL, id, recording->labels.len, 1))
        return;
    if (label.key == LABEL_KEY_LOCK)
        label.value = reader_lock(reader, label.value);
    vec_push(&recording->labels, label);
    vec_push(&reader->label_depths, depth);
}

const struct label_info *recording_label(const struct recording *recording, uint32_t labels,
                                         enum label_key key) {
    for (; labels; labels = (uint32_t)recording->labels.items[labels].parent)
        if (recording->labels.items[labels].key == key)
            return &recording->labels.items[labels];
    return NULL;
}

static void renumber_labels(struct recording *recording, const struct renumbering *numbers) {
    vec_for_each (label, &recording->labels)
        if (label->key == LABEL_KEY_LOCK)
            label->value = renumbered(numbers, ID_LOCK, label->value);
}

static void join_labels(struct join *join, const struct recording *part) {
    u32_vec *ids = &join->numbers.ids[ID_LABEL];
    vec_push(ids, 0);
    for (size_t i = 1; i < part->labels.len; i++) {
        struct label_info label = part->labels.items[i];
        label.parent = ids->items[label.parent];
        bool is_new;
        uint64_t *id =
            dict_insert(&join->written, &is_new,
                        JOIN_KEY(RECORD_LABEL, label.text, label.key, label.parent, label.value));
        if (is_new)
            *id = writer_label(join->writer, &label);
        vec_push(ids, (uint32_t)*id);
    }
}

static void free_labels(struct recording *recording) {
    vec_free(&recording->labels);
}

const struct record_type label_type = {
    .kind = RECORD_LABEL,
    .read = read_label,
    .renumber = renumber_labels,
    .join = WRITES(join_labels),
    .free = free_labels,
};

static void read_spans(struct reader *reader, struct cursor *in) {
    struct table_reader table;
    if (!table_open(in, SPAN_BASIS, &table))
        return;
    bool has_wakers = in->left;
    for (size_t column = SPAN_BASIS; has_wakers && column < SPAN_COLUMNS; column++)
        table.columns[column] = cursor_of(cursor_blob(in));
    for (size_t row = 0; row < table.rows; row++) {
        uint64_t other_thread = table_number(&table, SPAN_OTHER_THREAD);
        uint64_t stack = table_number(&table, SPAN_STACK);
        vec_push(&reader->recording->spans,
                 (struct time_span){
                     .start = table_step(&table, SPAN_START),
                     .duration = table_number(&table, SPAN_DURATION),
                     .kind = (uint32_t)table_number(&table, SPAN_KIND),
                     .thread = reader_thread(reader, table_number(&table, SPAN_THREAD)),
                     .other_thread = other_thread ? 1 + reader_thread(reader, other_thread - 1) : 0,
                     .stack = stack ? reader_stack(reader, stack) : 0,
                     .labels = reader_labels(reader, table_number(&table, SPAN_LABELS)),
                     .basis = has_wakers ? (uint32_t)table_number(&table, SPAN_BASIS) : 0,
                     .delay = has_wakers ? table_number(&table, SPAN_DELAY) : 0,
                 });
    }
    table_close(&table, in);
}

static void renumber_spans(struct recording *recording, const struct renumbering *numbers) {
    vec_for_each (span, &recording->spans) {
        span->start += numbers->time_shift;
        span->thread = renumbered(numbers, ID_THREAD, span->thread);
        if (span->other_thread)
            span->other_thread = 1 + renumbered(numbers, ID_THREAD, span->other_thread - 1);
        span->stack = renumbered(numbers, ID_STACK, span->stack);
        span->labels = renumbered(numbers, ID_LABEL, span->labels);
    }
}

static void join_spans(struct join *join, const struct recording *part) {
    for (size_t i = 0; i < part->spans.len && join_flush_if_full(join); i++)
        writer_span(join->writer, &part->spans.items[i]);
}

static void free_spans(struct recording *recording) {
    vec_free(&recording->spans);
}

const struct record_type spans_type = {
    .kind = RECORD_SPANS,
    .read = read_spans,
    .renumber = renumber_spans,
    .join = WRITES(join_spans),
    .free = free_spans,
};
