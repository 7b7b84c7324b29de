/* The table of samples, which is most of a file. It is decoded a batch and a column at a time. */
#include "recording/join.h"
#include "recording/reader.h"

enum {
    BATCH = 512
};

#define HIGH_BITS UINT64_C(0x8080808080808080)

struct batch {
    size_t rows;
    uint64_t columns[SAMPLE_COLUMNS][BATCH];
    bool has_counts, has_labels; /* whether the table has those columns */
    uint64_t counts[BATCH], labels[BATCH];
};

/* The lengths of these numbers vary at random, so a branch for each byte would mostly be
 * mispredicted. This takes eight bytes at once, and squeezes the number's bits together. */
static inline uint64_t next_long_number(struct cursor *in) {
    struct cursor ahead = *in;
    uint64_t word = cursor_u64(&ahead), ends = ~word & HIGH_BITS;
    if (__builtin_expect(ahead.failed || !ends, 0)) {
        ahead = *in;
        word = cursor_uleb(&ahead);
        *in = ahead;
        return word;
    }
    size_t size = (size_t)__builtin_ctzll(ends) / 8 + 1;
    in->at += size;
    in->left -= size;
    word &= ends ^ (ends - 1);
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
}

static void decode_numbers(struct cursor *column, size_t count, bool are_bytes, uint64_t *numbers) {
    struct cursor in = *column;
    if (are_bytes && count <= in.left) {
        const uint8_t *bytes = cursor_take(&in, count).data;
        unsigned all = 0;
        for (size_t i = 0; i < count; i++)
            all |= (unsigned)(numbers[i] = bytes[i]);
        if (all & 0x80)
            cursor_fail(&in);
    } else {
        for (size_t i = 0; i < count; i++)
            numbers[i] = next_long_number(&in);
    }
    *column = in;
}

/* Replaces ids by indexes. */
static inline void find_all(struct reader *reader, enum id_kind kind,
                            uint32_t (*find)(struct reader *, uint64_t), uint64_t *ids,
                            size_t count) {
    /* Unless the file is damaged, the first run has them all. */
    const struct id_map *map = &reader->ids[kind];
    const struct id_run run = map->runs.len ? map->runs.items[0] : (struct id_run){0};
    for (size_t i = 0; i < count; i++) {
        uint64_t distance = ids[i] - run.first_id;
        ids[i] = __builtin_expect(distance < run.count, 1) ? run.first_index + distance
                                                           : find(reader, ids[i]);
    }
}

static bool is_wanted(const struct reader *reader, enum sample_column column) {
    const struct sample_detail *detail = &reader->sums.detail;
    return !reader->sums.rows || (column == SAMPLE_TIME     ? time_ranges_limit(&detail->times)
                                  : column == SAMPLE_THREAD ? detail->threads
                                  : column == SAMPLE_CPU    ? detail->cpus
                                                            : true);
}

/* Columns that are not wanted are left as they are. */
static void decode_batch(struct reader *reader, struct table_reader *table, size_t rows_left,
                         struct batch *batch) {
    size_t rows = batch->rows = rows_left < BATCH ? rows_left : BATCH;
    for (enum sample_column i = 0; i < SAMPLE_COLUMNS; i++)
        if (is_wanted(reader, i))
            decode_numbers(&table->columns[i], rows, table->columns[i].left == rows_left,
                           batch->columns[i]);
    uint64_t *times = batch->columns[SAMPLE_TIME], *stacks = batch->columns[SAMPLE_STACK];
    uint64_t time = table->state[SAMPLE_TIME], highest = table->state[SAMPLE_STACK];
    if (is_wanted(reader, SAMPLE_TIME))
        for (size_t i = 0; i < rows; i++)
            times[i] = step_decode(times[i], &time);
    for (size_t i = 0; i < rows; i++)
        stacks[i] = id_decode(stacks[i], &highest);
    table->state[SAMPLE_TIME] = time;
    table->state[SAMPLE_STACK] = highest;
    find_all(reader, ID_STACK, reader_stack, stacks, rows);
    find_all(reader, ID_EVENT, reader_event, batch->columns[SAMPLE_EVENT], rows);
    if (is_wanted(reader, SAMPLE_THREAD))
        find_all(reader, ID_THREAD, reader_thread, batch->columns[SAMPLE_THREAD], rows);
    else if (!reader->recording->threads.len)
        reader_thread(reader, UINT64_MAX);
}

static uint64_t weight_of(const struct recording *recording, const struct batch *batch, size_t i) {
    uint64_t weight = batch->columns[SAMPLE_WEIGHT][i];
    return weight ? weight : recording->events.items[batch->columns[SAMPLE_EVENT][i]].period;
}

/* A line of folded stacks is one row, and so is a sum of samples in a pprof file. */
static uint32_t count_of(const struct recording *recording, const struct batch *batch, size_t i) {
    if (batch->has_counts)
        return batch->counts[i] && batch->counts[i] <= UINT32_MAX ? (uint32_t)batch->counts[i] : 1;
    uint64_t weight = batch->columns[SAMPLE_WEIGHT][i];
    return recording->run.origin == ORIGIN_FOLDED && weight && weight <= UINT32_MAX
               ? (uint32_t)weight
               : 1;
}

static void add_weight_excess(struct recording *recording, const struct batch *batch) {
    for (size_t i = 0; i < batch->rows; i++) {
        if (!batch->columns[SAMPLE_WEIGHT][i])
            continue;
        size_t event = (size_t)batch->columns[SAMPLE_EVENT][i];
        if (event >= recording->weight_excess.len)
            vec_resize(&recording->weight_excess, event + 1);
        double weight = (double)batch->columns[SAMPLE_WEIGHT][i];
        double each = weight / count_of(recording, batch, i);
        recording->weight_excess.items[event] +=
            weight * (each - (double)recording->events.items[event].period);
    }
}

static void keep_batch(struct recording *recording, const struct batch *batch) {
    struct samples *samples = &recording->samples;
    for (size_t i = 0; i < batch->rows; i++, samples->len++) {
        size_t at = samples->len;
        samples->time[at] = batch->columns[SAMPLE_TIME][i];
        samples->thread[at] = (uint32_t)batch->columns[SAMPLE_THREAD][i];
        samples->cpu[at] = (uint16_t)batch->columns[SAMPLE_CPU][i];
        samples->event[at] = (uint8_t)batch->columns[SAMPLE_EVENT][i];
        samples->stack[at] = (uint32_t)batch->columns[SAMPLE_STACK][i];
        if (batch->columns[SAMPLE_WEIGHT][i] && !samples->weight) {
            samples_add_columns(samples, SAMPLES_WEIGHT);
            for (size_t row = 0; row < at; row++)
                samples->weight[row] = recording->events.items[samples->event[row]].period;
        }
        if (samples->weight)
            samples->weight[at] = weight_of(recording, batch, i);
        if (samples->count)
            samples->count[at] = count_of(recording, batch, i);
        if (samples->labels)
            samples->labels[at] = batch->has_labels ? (uint32_t)batch->labels[i] : 0;
    }
}

static void sum_batch(struct reader *reader, const struct batch *batch) {
    const struct sample_detail detail = reader->sums.detail;
    bool has_times = time_ranges_limit(&detail.times);
    struct sample_sum sums[BATCH];
    for (size_t i = 0; i < batch->rows; i++) {
        sums[i] = (struct sample_sum){
            .weight = weight_of(reader->recording, batch, i),
            .count = count_of(reader->recording, batch, i),
            .stack = (uint32_t)batch->columns[SAMPLE_STACK][i],
            .thread = detail.threads ? (uint32_t)batch->columns[SAMPLE_THREAD][i] : 0,
            .cpu = detail.cpus ? (uint16_t)batch->columns[SAMPLE_CPU][i] : 0,
            .event = (uint8_t)batch->columns[SAMPLE_EVENT][i],
            .is_outside =
                has_times && !time_ranges_have(&detail.times, batch->columns[SAMPLE_TIME][i]),
        };
    }
    sample_sums_add(&reader->sums, sums, batch->rows, reader->recording->stacks.len);
}

static struct cursor optional_column(struct cursor *in) {
    return cursor_of(in->left ? cursor_blob(in) : (struct span){0});
}

static void read_samples(struct reader *reader, struct cursor *in) {
    struct samples *samples = &reader->recording->samples;
    struct table_reader table;
    if (!table_open(in, SAMPLE_COLUMNS, &table))
        return;
    struct cursor accesses = optional_column(in);
    struct cursor counts = optional_column(in);
    struct cursor labels = optional_column(in);
    reader->needs_every_sample |= accesses.left || labels.left;
    if (!reader->sums.rows) {
        bool has_counts = counts.left || reader->recording->run.origin == ORIGIN_FOLDED;
        samples_add_columns(samples, SAMPLES_TIME | SAMPLES_CPU | (has_counts ? SAMPLES_COUNT : 0) |
                                         (labels.left ? SAMPLES_LABELS : 0));
        samples_reserve(samples, table.rows);
    }
    struct batch batch;
    batch.has_counts = counts.left;
    batch.has_labels = labels.left;
    for (size_t left = table.rows; left; left -= batch.rows) {
        decode_batch(reader, &table, left, &batch);
        if (batch.has_counts)
            decode_numbers(&counts, batch.rows, false, batch.counts);
        if (batch.has_labels) {
            decode_numbers(&labels, batch.rows, false, batch.labels);
            find_all(reader, ID_LABEL, reader_labels, batch.labels, batch.rows);
        }
        add_weight_excess(reader->recording, &batch);
        if (reader->sums.rows)
            sum_batch(reader, &batch);
        else
            keep_batch(reader->recording, &batch);
    }
    table_close(&table, in);
    if (!reader->sums.rows)
        read_accesses(reader, &accesses, samples->len - table.rows);
    if (accesses.failed || counts.failed || labels.failed)
        cursor_fail(in);
}

/* Merging moves the columns into the profile, so those are renumbered only as they are joined. The
 * hits of bursts are among the accesses too. */
static void renumber_accesses(struct recording *recording, const struct renumbering *numbers) {
    vec_for_each (access, &recording->accesses) {
        struct holder *holder = &access->holder;
        access->code = renumbered(numbers, ID_FRAME, access->code);
        if (holder->kind == HOLDER_GLOBAL || holder->kind == HOLDER_HEAP)
            holder->owner = renumbered(
                numbers, holder->kind == HOLDER_GLOBAL ? ID_MODULE : ID_STACK, holder->owner);
    }
}

static void join_samples(struct join *join, const struct recording *part) {
    const struct renumbering *numbers = &join->numbers;
    const struct samples *samples = &part->samples;
    const struct access *accesses = part->accesses.items;
    for (size_t i = 0, next = 0; i < samples->len && join_flush_if_full(join); i++) {
        while (next < part->accesses.len && accesses[next].sample == NO_SAMPLE)
            next++;
        if (next < part->accesses.len && accesses[next].sample == i)
            writer_access(join->writer, &accesses[next++]);
        struct sample sample = {
            .time = samples->time[i] + numbers->time_shift,
            .weight = recording_sample_weight(part, i),
            .thread = renumbered(numbers, ID_THREAD, samples->thread[i]),
            .stack = renumbered(numbers, ID_STACK, samples->stack[i]),
            .cpu = samples->cpu[i],
            .event = (uint8_t)renumbered(numbers, ID_EVENT, samples->event[i]),
            .labels = renumbered(numbers, ID_LABEL, samples_labels(samples, i)),
        };
        uint64_t role = part->events.items[samples->event[i]].role;
        uint32_t process =
            (uint32_t)part->threads.items[samples->thread[i]].process; /* renumbered */
        if (!heap_peaks_take(&join->heap_peaks, role, process, &sample, samples_count(samples, i)))
            writer_sample_sum(join->writer, &sample, samples_count(samples, i));
    }
}

static void free_samples(struct recording *recording) {
    samples_free(&recording->samples);
    vec_free(&recording->weight_excess);
    vec_free(&recording->accesses);
    interner_free(&recording->mapped_paths);
}

const struct record_type samples_type = {
    .kind = RECORD_SAMPLES,
    .read = read_samples,
    .renumber = renumber_accesses,
    .join = WRITES(join_samples),
    .free = free_samples,
};
