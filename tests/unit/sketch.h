/* Recordings with known answers, written with the real writer and named from a short notation.
 * In "main;work>helper:12;libc.so!memcpy", `;` parts frames, `>` leads to an inlined function,
 * `:` gives a line, `@` a file and `!` a module other than "app". "?;" in front marks a stack
 * that was too deep. A name that holds "+0x" is that of a function without a symbol. */
#pragma once

#include "unit.h"

#include "base/clock.h"
#include "base/file.h"
#include "profile/flat.h"
#include "recording/writer.h"

#include <sys/mman.h>
#include <unistd.h>

struct sketch {
    int fd;
    struct writer *writer;
    struct interner frames, modules;
    struct sample next; /* the thread, CPU, event, time and weight of the samples to come */
    struct usage usage;
    struct event_usage counter;
    bool unfinished;
};

#define TIMER                                                                                      \
    (struct event_info) {                                                                          \
        "cpu-clock", UNIT_NANOSECONDS, EVENT_CPU_TIME, 1000, MILLISECOND                           \
    }

static inline void sketch_thread(struct sketch *sketch, uint32_t process, uint64_t tid,
                                 const char *name) {
    sketch->next.thread = writer_thread(sketch->writer, &(struct thread_info){process, tid, name});
}

/* It has process 0, with pid 100, and its thread "app". */
static inline struct sketch sketch_on(const char *host, uint64_t rank, struct event_info event) {
    struct sketch sketch = {.fd = memfd_create("sketch", 0), .next.weight = event.period};
    sketch.writer = writer_new(sketch.fd, 1 << 20);
    writer_run(sketch.writer, &(struct run_info){"test", "x86_64", host, "6.1", "cpu", 2, 0,
                                                 TARGET_COMMAND, "./app", rank});
    writer_event(sketch.writer, &event);
    writer_process(sketch.writer, &(struct process_info){100, 1, "app"});
    sketch_thread(&sketch, 0, 100, "app");
    return sketch;
}

static inline struct sketch sketch_new(struct event_info event) {
    return sketch_on("host", 0, event);
}

static inline uint32_t sketch_module(struct sketch *sketch, const char *frame) {
    const char *mark = strchr(frame, '!');
    size_t known = sketch->modules.strings.len;
    uint32_t module = mark ? intern_n(&sketch->modules, frame, mark - frame)
                           : intern(&sketch->modules, "/bin/app");
    const char *path = interned(&sketch->modules, module);
    if (module == known)
        writer_module(sketch->writer,
                      &(struct module_info){.kind = *path == '[' ? MODULE_KERNEL : MODULE_FILE,
                                            .path = path,
                                            .arch = "",
                                            .problem = ""});
    return module;
}

/* The samples are a millisecond apart. */
static inline void sketch_samples(struct sketch *sketch, unsigned count, const char *frames) {
    bool cut = strncmp(frames, "?;", 2) == 0;
    AUTO_FREE char *text = string_copy(frames + 2 * cut);
    uint32_t stack = cut ? STACK_TOO_DEEP : STACK_WHOLE;
    for (char *rest = text, *frame; (frame = strsep(&rest, ";"));)
        stack = writer_stack(sketch->writer, stack,
                             writer_frame(sketch->writer, sketch_module(sketch, frame),
                                          intern(&sketch->frames, frame), 0, NULL));
    for (sketch->next.stack = stack; count--; sketch->next.time += MILLISECOND)
        writer_sample(sketch->writer, &sketch->next);
}

static inline void sketch_name(struct names *names, uint64_t offset, const char *frame) {
    AUTO_FREE char *text = string_copy(strchr(frame, '!') ? strchr(frame, '!') + 1 : frame);
    struct named_offset named = {offset, names->places.len};
    for (bool more = true; more; named.place_count++) {
        char *mark = strrchr(text, '>'), *line = mark ? mark + 1 : text;
        more = mark;
        if (mark)
            *mark = '\0';
        char *file = strsep(&line, ":"), *name = strsep(&file, "@");
        uint32_t path = file ? intern(&names->strings, file) : 0;
        vec_push(&names->places, (struct place){names->functions.len, path, line ? atoi(line) : 0});
        vec_push(&names->functions,
                 (struct named_function){intern(&names->strings, name), path,
                                         .flags = strstr(name, "+0x") ? FUNCTION_UNNAMED : 0});
    }
    vec_push(&names->offsets, named);
}

static inline struct recording *sketch_finish(struct sketch *sketch) {
    sketch->usage.events.items = &sketch->counter;
    sketch->usage.events.len = 1;
    sketch->usage.duration_ns = sketch->next.time;
    writer_usage(sketch->writer, &sketch->usage);
    if (!sketch->unfinished)
        writer_end(sketch->writer, &(struct run_end){0});
    assert_ok(writer_flush(sketch->writer));
    writer_free(sketch->writer);
    AUTO(file_unmap) struct span bytes = {0};
    struct recording *recording;
    assert_ok(file_map(sketch->fd, &bytes));
    assert_ok(recording_parse(bytes, &recording));
    close(sketch->fd);
    vec_for_each (module, &recording->modules) {
        module->names = names_new();
        module->names->level = NAMES_LINES;
    }
    for (uint32_t offset = 0; offset < sketch->frames.strings.len; offset++) {
        const char *frame = interned(&sketch->frames, offset);
        uint32_t id = sketch_module(sketch, frame);
        vec_for_each (module, &recording->modules)
            if (module->id == id && strcmp(module->info.path, interned(&sketch->modules, id)) == 0)
                sketch_name(module->names, offset, frame);
    }
    interner_free(&sketch->frames);
    interner_free(&sketch->modules);
    return recording;
}

static inline void sketch_add(struct profile *profile, struct sketch *sketch, const char *path) {
    assert_ok(profile_add(profile, sketch_finish(sketch), path));
}

static inline struct profile *sketch_profile(struct sketch *sketch) {
    struct profile *profile = profile_new();
    sketch_add(profile, sketch, "a.scorch");
    return profile;
}

/* Declares a selection that frees itself. The arguments fill its filter. */
#define SELECT(name, profile, ...)                                                                 \
    AUTO(selection_free) struct selection name = {0};                                              \
    assert_ok(selection_make(profile, &(struct filter){__VA_ARGS__}, &name))

#define ONE(type, item)                                                                            \
    { (type[]){item}, 1, 1 }
