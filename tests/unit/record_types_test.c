/* Every kind of record is read as it was written, and survives joining and merging. */
#include "base/file.h"
#include "output/page/excerpt.h"
#include "recording/chunk.h"
#include "recording/join.h"
#include "recording/raw_stack.h"
#include "symbols/resolve.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    DURATION = 1000,
    LATER_ROOT = 40,
    LATER_ROLE = 99,
    LATER_KEY = 77
};

#define NOON UINT64_C(1700000000000000000)
#define HOUR UINT64_C(3600000000000)

struct file {
    int fd;
    struct writer *writer;
    struct span bytes;
};

static struct file file_begin(void) {
    int fd = memfd_create("test", 0);
    return (struct file){.fd = fd, .writer = writer_new(fd, 1000)};
}

static struct recording *file_parse(struct file *file) {
    assert_ok(writer_flush(file->writer));
    assert_ok(file_map(file->fd, &file->bytes));
    struct recording *recording;
    assert_ok(recording_parse(file->bytes, &recording));
    assert_int_equal(recording->damaged_chunks, 0);
    return recording;
}

static void file_free(struct file *file) {
    writer_free(file->writer);
    file_unmap(&file->bytes);
    close(file->fd);
}

/* Things that nothing refers to, so that the same thing has another id in each part. */
static void write_unused(struct writer *writer, unsigned part) {
    for (unsigned i = 0; i < part; i++) {
        writer_event(writer, &(struct event_info){.name = "unused"});
        uint32_t process = writer_process(writer, &(struct process_info){.pid = 9, .name = "idle"});
        writer_thread(writer, &(struct thread_info){.process = process, .tid = 9});
        uint32_t module = writer_module(writer, &(struct module_info){.path = "/unused"});
        writer_stack(writer, STACK_WHOLE, writer_frame(writer, module, 1, 0, NULL));
        writer_lock(writer, &(struct lock_info){.description = "unused"});
        writer_label(writer, &(struct label_info){.key = LATER_KEY, .text = "unused"});
    }
}

/* Gives the stack of a Python line on top of native code. */
static uint32_t write_code(struct writer *writer, unsigned part, uint32_t *app, uint32_t *frame) {
    *app = writer_module(writer, &(struct module_info){.path = "/no/app"});
    writer_module_image(writer, *app, (struct span){(const uint8_t *)"image", 5});
    uint32_t python = writer_module(
        writer, &(struct module_info){.kind = MODULE_INTERPRETED, .path = "[python]"});
    writer_symbol(writer, &(struct symbol_info){.module = python,
                                                .offset = 1,
                                                .size = 1,
                                                .name = "score",
                                                .file = "model.py",
                                                .line = 12 + part,
                                                .declared_line = 10});
    *frame = writer_frame(writer, *app, 0x1000, 0, NULL);
    return writer_stack(writer, writer_stack(writer, LATER_ROOT, *frame),
                        writer_frame(writer, python, 1, 0, NULL));
}

static uint32_t write_wait_leaf(struct writer *writer, uint32_t stack) {
    uint32_t module = writer_module(
        writer, &(struct module_info){.kind = MODULE_SYNTHETIC, .path = WAITS_MODULE});
    writer_symbol(writer,
                  &(struct symbol_info){
                      .module = module, .offset = CAUSE_FUTEX, .size = 1, .name = "[futex]"});
    return writer_stack(writer, stack, writer_frame(writer, module, CAUSE_FUTEX, 0, NULL));
}

/* One part of a run, with every kind of record that a recorder writes. Parts are an hour apart. */
static struct recording *write_part(struct file *file, unsigned part) {
    *file = file_begin();
    struct writer *writer = file->writer;
    writer_run(writer, &(struct run_info){.target = "app"});
    write_unused(writer, part);
    uint8_t timer = writer_event(writer, &(struct event_info){.name = "timer", .period = 5});
    uint8_t wait =
        writer_event(writer, &(struct event_info){.name = "any name", .role = ROLE_WAIT});
    writer_event(writer, &(struct event_info){.name = "wait", .role = LATER_ROLE});
    writer_note(writer, &(struct note){.text = "a note"});
    writer_clock(writer, (struct clock_reading){.time = 500, .unix_ns = NOON + part * HOUR + 500});
    uint32_t process = writer_process(writer, &(struct process_info){.pid = 1, .name = "app"});
    writer_program(writer, process, "/no/app");
    writer_command(writer, process, "app --password=secret");
    uint32_t thread = writer_thread(writer, &(struct thread_info){.process = process, .tid = 1});
    uint32_t other = writer_thread(writer, &(struct thread_info){.process = process, .tid = 2});
    uint32_t app, frame, stack = write_code(writer, part, &app, &frame);
    uint32_t lock = writer_lock(writer, &(struct lock_info){.module = app,
                                                            .module_address = 64,
                                                            .description = "0x40",
                                                            .process = 1 + process,
                                                            .address = 64});
    uint32_t region = writer_label(
        writer, &(struct label_info){.key = LABEL_KEY_REGION, .value = part, .text = "request"});
    uint32_t labels = writer_label(
        writer, &(struct label_info){.parent = region, .key = LABEL_KEY_LOCK, .value = lock});

    writer_access(writer, &(struct access){.address = 128,
                                           .code = frame,
                                           .holder = {.kind = HOLDER_HEAP, .owner = stack}});
    writer_sample_sum(
        writer,
        &(struct sample){
            .time = 10, .weight = 15, .thread = thread, .stack = stack, .event = timer},
        3);
    writer_sample(writer, &(struct sample){.time = 20,
                                           .weight = 70,
                                           .thread = other,
                                           .stack = write_wait_leaf(writer, stack),
                                           .event = wait,
                                           .labels = labels});
    writer_burst(writer, &(struct burst){.time = 30, .thread = other, .hit_count = 1},
                 &(struct access){.address = 256,
                                  .code = frame,
                                  .holder = {.kind = HOLDER_GLOBAL, .owner = app}});
    writer_lookahead(writer,
                     &(struct lookahead){.time = 10, .thread = thread, .steps = 9, .hit_count = 1},
                     &(struct access){.address = 320, .code = frame, .repeats = 7});
    writer_span(writer, &(struct time_span){.start = 40,
                                            .duration = 7,
                                            .kind = SPAN_WAKE_UP,
                                            .thread = thread,
                                            .other_thread = 1 + other,
                                            .stack = stack,
                                            .labels = labels});
    writer_raw_stack(writer, &(struct raw_stack){
                                 .sample = {.time = 10, .event = timer},
                                 .capture.arch = arch_native(),
                                 .mappings = {&(struct raw_mapping){.end = 1, .module = app}, 1}});
    writer_wait_totals(
        writer, &(struct wait_totals){.wake_delay_ns = 3, .running_ns = {(uint64_t[]){1, 2}, 2}});
    struct usage usage = {.duration_ns = DURATION};
    vec_resize(&usage.events, timer + 1U);
    usage.events.items[timer].lost_samples = 4;
    writer_usage(writer, &usage);
    vec_free(&usage.events);
    writer_end(writer, &(struct run_end){.cause = END_DURATION});
    return file_parse(file);
}

static struct recording *join_parts(struct file *file, unsigned parts) {
    *file = file_begin();
    AUTO(join_free) struct join join = {.writer = file->writer};
    for (unsigned part = 0; part < parts; part++) {
        AUTO(file_free) struct file own;
        struct recording *recording = write_part(&own, part);
        assert_ok(join_add(&join, recording));
        recording_free(recording);
    }
    writer_end(file->writer, &(struct run_end){.cause = END_DURATION});
    return file_parse(file);
}

static bool records_hold_kind(struct span records, enum record_kind kind) {
    for (struct cursor in = cursor_of(records); in.left; cursor_blob(&in))
        if (cursor_uleb(&in) == kind)
            return true;
    return false;
}

static bool holds_kind(struct span bytes, enum record_kind kind) {
    AUTO(chunk_unpacker_free) struct chunk_unpacker unpacker = {0};
    struct cursor rest = cursor_at(bytes, FORMAT_HEADER_SIZE);
    for (struct chunk chunk; chunk_next(&rest, &chunk) && chunk_unpack(&unpacker, &chunk);)
        if (records_hold_kind(buffer_span(&unpacker.records), kind))
            return true;
    return false;
}

/* A new kind fails here until write_part writes it and its descriptor joins it. */
static void no_kind_is_forgotten(void **state) {
    AUTO(file_free) struct file part, joined;
    recording_free(write_part(&part, 0));
    recording_free(join_parts(&joined, 2));
    for (const struct record_type *const *type = record_types; *type; type++) {
        enum record_kind kind = (*type)->kind;
        bool comes_from_resolving =
            kind == RECORD_NAMES || kind == RECORD_LOCK_NAME || kind == RECORD_FINISHED_STACKS;
        if (!comes_from_resolving &&
            !(holds_kind(part.bytes, kind) && holds_kind(joined.bytes, kind)))
            fail_msg("kind %d is not written, or not joined", kind);
    }
}

static const struct recorded_module *leaf_module(const struct recording *recording,
                                                 uint32_t stack) {
    return &recording->modules
                .items[recording->frames.items[recording->stacks.items[stack].frame].module];
}

static void check_labels(const struct recording *recording, uint32_t labels, unsigned part) {
    const struct label_info *region = recording_label(recording, labels, LABEL_KEY_REGION);
    assert_string_equal(region->text, "request");
    assert_int_equal(region->value, part);
    const struct lock_info *lock = recording_lock(recording, labels);
    assert_string_equal(lock_name(lock), "0x40");
    assert_int_equal(recording->processes.items[lock->process - 1].pid, 1);
}

static void check_samples(const struct recording *recording, unsigned part) {
    const struct samples *samples = &recording->samples;
    size_t first = 2 * (size_t)part;
    assert_int_equal(samples->time[first], part * DURATION + 10);
    assert_int_equal(recording_time_of_day(recording, samples->time[first]),
                     NOON + part * HOUR + 10);
    assert_int_equal(samples_count(samples, first), 3);
    assert_int_equal(recording_sample_weight(recording, first), 15);
    assert_int_equal(samples->labels[first], 0);
    uint32_t stack = samples->stack[first];
    assert_int_equal(recording->stacks.items[recording->stacks.items[stack].parent].parent,
                     LATER_ROOT);
    assert_int_equal(leaf_module(recording, stack)->symbols.items[0].line, 12 + part);
    assert_int_equal(recording->events.items[samples->event[first + 1]].role, ROLE_WAIT);
    assert_int_equal(recording->threads.items[samples->thread[first + 1]].tid, 2);
    check_labels(recording, samples->labels[first + 1], part);

    const struct time_span *span = &recording->spans.items[part];
    assert_int_equal(span->start, part * DURATION + 40);
    assert_int_equal(span->duration, 7);
    assert_int_equal(span->kind, SPAN_WAKE_UP);
    assert_int_equal(span->thread, samples->thread[first]);
    assert_int_equal(span->other_thread, 1 + samples->thread[first + 1]);
    assert_int_equal(span->stack, stack);
    assert_int_equal(span->labels, samples->labels[first + 1]);

    const struct access *access = &recording->accesses.items[part];
    assert_int_equal(access->sample, first);
    assert_int_equal(access->holder.owner, stack);
    assert_int_equal(recording->frames.items[access->code].offset, 0x1000);
    const struct burst *burst = &recording->bursts.items[part];
    assert_int_equal(burst->time, part * DURATION + 30);
    assert_int_equal(burst->thread, samples->thread[first + 1]);
    const struct lookahead *ahead = &recording->lookaheads.items[part];
    assert_int_equal(ahead->time, samples->time[first]);
    assert_int_equal(ahead->thread, samples->thread[first]);
    assert_int_equal(recording->accesses.items[ahead->first_hit].repeats, 7);
    access = &recording->accesses.items[burst->first_hit];
    assert_string_equal(recording->modules.items[access->holder.owner].info.path, "/no/app");
}

static void add_raw_stack(void *context, const struct raw_stack *raw) {
    vec_push((u64_vec *)context,
             raw->sample.time + raw->sample.event + raw->mappings.items->module);
}

static void joined_parts_refer_to_what_they_did_and_their_totals_add_up(void **state) {
    AUTO(file_free) struct file file;
    struct recording *joined = join_parts(&file, 2);
    assert_int_equal(joined->samples.len, 4);
    for (unsigned part = 0; part < 2; part++)
        check_samples(joined, part);
    assert_int_equal(joined->run.started_unix_ns, NOON);
    assert_int_equal(joined->events.items[2].role, LATER_ROLE);
    assert_int_equal(joined->notes.len, 1);
    assert_int_equal(joined->processes.len, 2);
    assert_string_equal(joined->processes.items[0].command, "app --password=***");
    assert_ptr_equal(recording_lock(joined, joined->samples.labels[1]),
                     recording_lock(joined, joined->samples.labels[3]));
    assert_string_equal(joined->modules.items[joined->locks.items[0].module].info.path, "/no/app");
    assert_int_equal(joined->usage.duration_ns, 2 * DURATION);
    assert_int_equal(joined->usage.events.items[0].lost_samples, 8);
    assert_int_equal(joined->wait_totals.wake_delay_ns, 6);
    assert_int_equal(joined->wait_totals.running_ns.items[1], 4);
    /* The timer and the program are the first event and module of the result. */
    AUTO_VEC u64_vec raw = {0};
    raw_stacks_visit(joined, add_raw_stack, &raw);
    assert_int_equal(raw.len, 2);
    assert_int_equal(raw.items[1], DURATION + 10);
    recording_free(joined);
}

static const struct place *leaf_place(const struct profile *profile, uint32_t stack) {
    return profile_place(profile, profile_leaf(profile, stack), 0);
}

static const char *leaf_name(const struct profile *profile, uint32_t stack) {
    return profile_string(profile,
                          profile->functions.items[leaf_place(profile, stack)->function].name);
}

static void merged_inputs_have_the_profiles_numbers(void **state) {
    AUTO_PROFILE struct profile *profile = profile_new();
    for (unsigned part = 0; part < 2; part++) {
        AUTO(file_free) struct file file;
        struct recording *recording = write_part(&file, part);
        resolve(recording, &(struct resolve_options){0});
        assert_ok(profile_add(profile, recording, "part"));
    }
    for (unsigned part = 0; part < 2; part++) {
        const struct input *input = &profile->inputs.items[part];
        const struct recording *recording = input->recording;
        size_t wait = input->first_sample + 1;
        uint32_t stack = profile->samples.stack[input->first_sample];
        const struct place *place = leaf_place(profile, stack);
        assert_string_equal(leaf_name(profile, stack), "score");
        assert_string_equal(profile_string(profile, place->file), "model.py");
        assert_int_equal(place->line, 12 + part);
        assert_int_equal(profile->functions.items[place->function].line, 10);
        assert_string_equal(leaf_name(profile, profile->samples.stack[wait]), "[futex 0x40]");
        assert_ptr_equal(profile_sample_recording(profile, wait), recording);
        check_labels(recording, profile->samples.labels[wait], part);
        assert_int_equal(profile->samples.event[wait], profile_event_with(profile, ROLE_WAIT));
        assert_int_equal(recording->spans.items[0].stack, stack);
        assert_int_equal(recording->accesses.items[0].holder.owner, stack);
        const struct profile_frame *code =
            &profile->frames.items[recording->accesses.items[0].code];
        assert_int_equal(code->offset, 0x1000);
        assert_int_equal(recording->accesses.items[1].holder.owner, code->module);
        assert_int_equal(profile_sample_lock(profile, wait)->module, code->module);
    }
}

/* A page holds only what its samples need, so each kind is either copied or left out on purpose. */
static void a_page_has_every_kind_but_these(void **state) {
    static const bool is_left_out[UINT8_MAX] = {
        [RECORD_PROGRAM] = true,         /* its content is in the process */
        [RECORD_LOCK_NAME] = true,       /* in the lock */
        [RECORD_SYMBOL] = true,          /* in the names */
        [RECORD_FINISHED_STACKS] = true, /* in the stacks */
        [RECORD_COMMAND] = true,         /* private */
        [RECORD_RAW_STACK] = true,       /* private */
        [RECORD_MODULE_IMAGE] = true,    /* only resolving needs it */
        [RECORD_SPANS] = true,           /* no view reads them */
    };
    AUTO(file_free) struct file file;
    AUTO_PROFILE struct profile *profile = profile_new();
    assert_ok(profile_add(profile, write_part(&file, 0), "the input"));
    AUTO(selection_free) struct selection selection = {0};
    assert_ok(selection_make(profile, &(struct filter){0}, &selection));
    AUTO(buffer_free) struct buffer page = {0};
    excerpt_write(&selection, 1000, &page);
    const uint8_t *name = memmem(page.items, page.len, "the input", sizeof "the input");
    struct cursor in = cursor_at(buffer_span(&page), name + sizeof "the input" - page.items);
    struct span records = cursor_blob(&in);
    for (const struct record_type *const *type = record_types; *type; type++)
        if (records_hold_kind(records, (*type)->kind) == is_left_out[(*type)->kind])
            fail_msg("kind %d is missing from the page, or should be", (*type)->kind);
}

static void parts_of_format_1_join_with_later_ones(void **state) {
    AUTO(file_free) struct file file = file_begin(), own;
    AUTO(join_free) struct join join = {.writer = file.writer};
    struct recording *parts[2] = {write_part(&own, 0)};
    assert_ok(recording_open(RECORDINGS "/format-1/locks.scorch", &parts[1]));
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        assert_ok(join_add(&join, parts[i]));
        recording_free(parts[i]);
    }
    struct recording *joined = file_parse(&file);
    assert_int_equal(joined->samples.len, 2 + 242);
    assert_int_equal(recording_time_of_day(joined, DURATION - 1), NOON + DURATION - 1);
    assert_int_equal(recording_time_of_day(joined, DURATION), 0);
    uint64_t waited_ns = 0;
    for (size_t i = 2; i < joined->samples.len; i++) {
        const struct lock_info *lock = recording_lock(joined, joined->samples.labels[i]);
        if (lock && lock->module_address &&
            joined->events.items[joined->samples.event[i]].role == ROLE_WAIT)
            waited_ns += recording_sample_weight(joined, i);
    }
    assert_int_equal(waited_ns, 200030573); /* for queue.mutex, as locks.json says */
    recording_free(joined);
}

static void a_chain_of_labels_is_bounded(void **state) {
    AUTO(file_free) struct file file = file_begin();
    writer_event(file.writer, &(struct event_info){.name = "timer"});
    for (uint32_t label = 0; label <= LABEL_DEPTH_LIMIT;)
        label = writer_label(file.writer, &(struct label_info){.parent = label});
    struct recording *recording;
    assert_ok(recording_parse_records(writer_records(file.writer), &recording));
    assert_int_equal(recording->damaged_chunks, 1);
    assert_int_equal(recording->labels.len, 1 + LABEL_DEPTH_LIMIT);
    recording_free(recording);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_kind_is_forgotten),
        cmocka_unit_test(joined_parts_refer_to_what_they_did_and_their_totals_add_up),
        cmocka_unit_test(merged_inputs_have_the_profiles_numbers),
        cmocka_unit_test(a_page_has_every_kind_but_these),
        cmocka_unit_test(parts_of_format_1_join_with_later_ones),
        cmocka_unit_test(a_chain_of_labels_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
