#include "base/file.h"
#include "recording/chunk.h"
#include "recording/recording.h"
#include "recording/writer.h"
#include "unit.h"

#include <sys/mman.h>

enum {
    CHUNKS = 5,
    SAMPLES_PER_CHUNK = 200,
    SAMPLES = CHUNKS * SAMPLES_PER_CHUNK,
    DEEPEST = 12,
};

struct expected {
    struct sample sample;
    enum stack_end end;
    size_t depth;
    uint64_t offsets[DEEPEST]; /* from the root */
};

struct written {
    struct buffer file;
    size_t chunk_ends[CHUNKS];
    struct expected samples[SAMPLES];
};

static void write_random_sample(struct writer *writer, uint64_t *seed, struct expected *expected,
                                uint32_t newest) {
    expected->end = random_below(seed, 4) ? STACK_WHOLE : STACK_TOO_DEEP;
    expected->depth = 1 + random_below(seed, DEEPEST);
    uint32_t stack = expected->end;
    for (size_t i = 0; i < expected->depth; i++) {
        expected->offsets[i] = random_below(seed, 20) ? random_below(seed, 3) : random_next(seed);
        uint32_t module = expected->offsets[i] % (newest + 1);
        stack = writer_stack(writer, stack,
                             writer_frame(writer, module, expected->offsets[i], 1, NULL));
    }
    uint8_t event = random_below(seed, 2);
    expected->sample = (struct sample){random_below(seed, UINT64_C(1) << 40),
                                       event ? 1 + random_below(seed, 1000) : 77,
                                       random_below(seed, newest + 1),
                                       stack,
                                       random_below(seed, 300),
                                       event};
    writer_sample(writer, &expected->sample);
}

/* Each chunk brings a new process, thread and module. */
static struct written *write_random(uint64_t seed, size_t remembered) {
    struct written *written = memory_new(1, sizeof *written);
    AUTO_CLOSE int fd = memfd_create("test", 0);
    struct writer *writer = writer_new(fd, remembered);
    writer_run(writer, &(struct run_info){.arch = "x86_64", .target = "a\nb"});
    writer_event(writer, &(struct event_info){.name = "fixed", .period = 77});
    writer_event(writer, &(struct event_info){.name = "varying"});
    for (uint32_t chunk = 0; chunk < CHUNKS; chunk++) {
        uint32_t process = writer_process(writer, &(struct process_info){100 + chunk, 1, "p"});
        writer_thread(writer, &(struct thread_info){process, 200 + chunk, "t"});
        writer_module(writer, &(struct module_info){.path = "/m"});
        for (size_t i = 0; i < SAMPLES_PER_CHUNK; i++)
            write_random_sample(writer, &seed, &written->samples[chunk * SAMPLES_PER_CHUNK + i],
                                chunk);
        if (chunk == CHUNKS - 1)
            writer_end(writer, &(struct run_end){END_EXITED, 3});
        assert_ok(writer_flush(writer));
        written->chunk_ends[chunk] = writer_file_size(writer);
    }
    writer_free(writer);
    AUTO(file_unmap) struct span content = {0};
    assert_ok(file_map(fd, &content));
    buffer_add(&written->file, content.data, content.size);
    return written;
}

static void written_free(struct written **written) {
    buffer_free(&(*written)->file);
    free(*written);
}

static struct recording *parse(const uint8_t *bytes, size_t size) {
    struct recording *recording = NULL;
    assert_ok(recording_parse((struct span){bytes, size}, &recording));
    return recording;
}

static bool is_stand_in(const struct recording *recording, const struct recorded_frame *frame) {
    return recording->modules.items[frame->module].info.kind == MODULE_UNKNOWN;
}

/* After damage, a part of a stack may be marked as lost, but none may be wrong. */
static void check_sample(const struct recording *recording, size_t at,
                         const struct expected *expected, bool may_be_damaged) {
    assert_int_equal(recording->samples.time[at], expected->sample.time);
    assert_int_equal(recording->samples.cpu[at], expected->sample.cpu);
    assert_int_equal(recording_sample_weight(recording, at), expected->sample.weight);
    uint64_t tid = recording->threads.items[recording->samples.thread[at]].tid;
    assert_true(tid == 200 + expected->sample.thread || (may_be_damaged && tid == 0));

    uint32_t stack = recording->samples.stack[at];
    size_t depth = expected->depth;
    for (; stack >= STACK_END_COUNT; stack = recording->stacks.items[stack].parent) {
        const struct recorded_frame *frame =
            &recording->frames.items[recording->stacks.items[stack].frame];
        assert_true(depth-- > 0);
        if (!may_be_damaged || !is_stand_in(recording, frame))
            assert_int_equal(frame->offset, expected->offsets[depth]);
    }
    assert_true((stack == expected->end && depth == 0) ||
                (may_be_damaged && stack == STACK_DAMAGED));
}

static void what_was_written_is_read_however_little_the_writer_remembers(void **state) {
    for (size_t remembered = 3; remembered < 100000; remembered *= 30) {
        AUTO(written_free) struct written *written = write_random(remembered, remembered);
        struct recording *recording = parse(written->file.items, written->file.len);
        assert_true(recording->complete);
        assert_int_equal(recording->end.code, 3);
        assert_string_equal(recording->run.target, "a\nb");
        assert_int_equal(recording->samples.len, SAMPLES);
        for (size_t i = 0; i < SAMPLES; i++)
            check_sample(recording, i, &written->samples[i], false);
        recording_free(recording);
    }
}

static void any_prefix_gives_its_finished_chunks(void **state) {
    AUTO(written_free) struct written *written = write_random(1, 1000);
    size_t chunks = 1;
    for (size_t size = written->chunk_ends[0]; size < written->file.len; size += 7) {
        chunks += size >= written->chunk_ends[chunks];
        struct recording *recording = parse(written->file.items, size);
        assert_false(recording->complete);
        assert_int_equal(recording->damaged_chunks, 0);
        assert_int_equal(recording->samples.len, chunks * SAMPLES_PER_CHUNK);
        recording_free(recording);
    }
}

static void check_all_but_chunk(const struct written *written, struct buffer *file, size_t lost) {
    struct recording *recording = parse(file->items, file->len);
    assert_int_equal(recording->damaged_chunks, 1);
    assert_int_equal(recording->samples.len, SAMPLES - SAMPLES_PER_CHUNK);
    for (size_t i = 0; i < recording->samples.len; i++) {
        bool is_after = i >= lost * SAMPLES_PER_CHUNK;
        check_sample(recording, i, &written->samples[i + is_after * SAMPLES_PER_CHUNK], is_after);
    }
    recording_free(recording);
    buffer_free(file);
}

static void damage_costs_one_chunk_and_never_gives_a_wrong_frame(void **state) {
    AUTO(written_free) struct written *written = write_random(2, 1000);
    for (uint64_t seed = 0, round = 0; round < 150; round++) {
        size_t chunk = 1 + round % (CHUNKS - 2), start = written->chunk_ends[chunk - 1];
        size_t room = round % 2 ? CHUNK_HEADER_SIZE : written->chunk_ends[chunk] - start - 9;
        size_t at = start + random_below(&seed, room);
        struct buffer flipped = {0}, shortened = {0};
        buffer_add(&flipped, written->file.items, written->file.len);
        flipped.items[at] ^= 0x55;
        check_all_but_chunk(written, &flipped, chunk);
        buffer_add(&shortened, written->file.items, at);
        buffer_add(&shortened, written->file.items + at + 8, written->file.len - at - 8);
        check_all_but_chunk(written, &shortened, chunk);
    }
}

static void unknown_records_are_skipped_and_bulk_is_paid_for_in_bytes(void **state) {
    AUTO(written_free) struct written *written = write_random(3, 1000);
    AUTO(chunk_builder_free) struct chunk_builder builder = {0};
    AUTO_FREE uint8_t *zeros = memory_new(1 << 20, 1);
    chunk_add_record(&builder, 1234, (struct span){zeros, 1 << 20});
    size_t before = written->file.len;
    assert_ok(chunk_pack(&builder, CHUNK_RECORDED, &written->file));
    assert_true(written->file.len - before >= (1 << 20) / CHUNK_RATIO_LIMIT);

    struct recording *recording = parse(written->file.items, written->file.len);
    assert_int_equal(recording->damaged_chunks, 0);
    assert_int_equal(recording->samples.len, SAMPLES);
    recording_free(recording);
}

static void the_checksum_is_that_of_gzip(void **state) {
    assert_int_equal(chunk_checksum((struct span){(const uint8_t *)"123456789", 9}), 0xcbf43926);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_was_written_is_read_however_little_the_writer_remembers),
        cmocka_unit_test(any_prefix_gives_its_finished_chunks),
        cmocka_unit_test(damage_costs_one_chunk_and_never_gives_a_wrong_frame),
        cmocka_unit_test(unknown_records_are_skipped_and_bulk_is_paid_for_in_bytes),
        cmocka_unit_test(the_checksum_is_that_of_gzip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
