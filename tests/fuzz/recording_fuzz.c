/* A recording: as a whole file, and as records in valid chunks, which gets past the checksums. */
#include "base/file.h"
#include "profile/profile.h"
#include "recording/chunk.h"
#include "recording/join.h"
#include "recording/raw_stack.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition) {
    if (!condition)
        abort();
}

static void check_names(const struct names *names) {
    vec_for_each (at, &names->offsets)
        require(at->place_count && at->first_place + at->place_count <= names->places.len);
    vec_for_each (place, &names->places)
        require(place->function < names->functions.len && place->file < names->strings.strings.len);
}

static void check_raw_stack(void *context, const struct raw_stack *raw) {
    require(raw->capture.arch);
}

static void check_labels_and_spans(const struct recording *recording) {
    vec_for_each (lock, &recording->locks)
        require(lock->process <= recording->processes.len &&
                (!lock->module_address || lock->module < recording->modules.len));
    for (size_t i = 1; i < recording->labels.len; i++) {
        const struct label_info *label = &recording->labels.items[i];
        require(label->parent < i &&
                (label->key != LABEL_KEY_LOCK || label->value < recording->locks.len));
    }
    vec_for_each (span, &recording->spans)
        require(span->thread < recording->threads.len &&
                span->other_thread <= recording->threads.len &&
                span->stack < recording->stacks.len && span->labels < recording->labels.len);
}

/* What recording.h promises: every index is valid. */
static void check_read_with(struct span file, const struct sample_detail *detail) {
    struct recording *recording = NULL;
    error_free(recording_parse_with(file, &(struct read_options){detail}, &recording));
    if (!recording)
        return;
    vec_for_each (thread, &recording->threads)
        require(thread->process < recording->processes.len);
    vec_for_each (frame, &recording->frames)
        require(frame->module < recording->modules.len);
    for (size_t i = STACK_END_COUNT; i < recording->stacks.len; i++)
        require(recording->stacks.items[i].parent < i &&
                recording->stacks.items[i].frame < recording->frames.len);
    const struct samples *samples = &recording->samples;
    for (size_t i = 0; i < samples->len; i++)
        require(samples->stack[i] >= STACK_END_COUNT && samples->stack[i] < recording->stacks.len &&
                samples->thread[i] < recording->threads.len &&
                samples->event[i] < recording->events.len &&
                samples_labels(samples, i) < recording->labels.len);
    check_labels_and_spans(recording);
    vec_for_each (module, &recording->modules)
        if (module->names)
            check_names(module->names);
    raw_stacks_visit(recording, check_raw_stack, NULL);
    recording_free(recording);
}

/* Two copies of whatever can be read merge, and join into an intact recording with all their rows.
 */
static void check_join_and_merge(struct span file) {
    AUTO_CLOSE int fd = memfd_create("joined", 0);
    AUTO(join_free) struct join join = {.writer = writer_new(fd, REMEMBERED_BY_COLLECTOR)};
    AUTO_PROFILE struct profile *profile = profile_new();
    size_t samples = 0, spans = 0;
    struct error *err = NULL;
    for (int copy = 0; !err && copy < 2; copy++) {
        struct recording *part, *input;
        if ((err = recording_parse(file, &part)))
            break;
        samples += part->samples.len;
        spans += part->spans.len;
        err = join_add(&join, part);
        recording_free(part);
        err = err ?: recording_parse(file, &input) ?: profile_add(profile, input, "copy");
    }
    AUTO(file_unmap) struct span bytes = {0};
    struct recording *joined = NULL;
    error_free(err ?: writer_flush(join.writer) ?: file_map(fd, &bytes) ?: recording_parse(bytes, &joined));
    require(!joined || (!joined->damaged_chunks && joined->samples.len == samples &&
                        joined->spans.len == spans));
    recording_free(joined);
    writer_free(join.writer);
}

static void check(struct span file) {
    check_join_and_merge(file);
    check_read_with(file, NULL);
    size_t choice = file.size;
    check_read_with(
        file, &(struct sample_detail){.threads = choice & 1,
                                      .cpus = choice & 2,
                                      .times = {&(struct time_range){.to = 4}, (choice & 4) != 0}});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check((struct span){data, size});

    AUTO(buffer_free) struct buffer file = {0};
    AUTO(chunk_builder_free) struct chunk_builder builder = {0};
    chunk_add_file_header(&file);
    for (enum chunk_kind kind = CHUNK_RESOLVED; kind <= CHUNK_RAW_STACKS; kind++) {
        buffer_add(&builder.records, data, size);
        error_free(chunk_pack(&builder, kind, &file));
    }
    check(buffer_span(&file));
    return 0;
}
