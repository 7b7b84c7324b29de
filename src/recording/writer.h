/* Writes a recording as it happens. Everything gathers in memory until writer_flush appends it to
 * the file as one chunk. What a function returns is the id by which later records refer to it. */
#pragma once

#include "recording/facts.h"
#include "recording/waits.h"
#include "unwind/stack_end.h"

#define WRITER_NO_ID UINT32_MAX

/* How many frames, and how many stacks, a writer remembers; see writer_new. */
enum {
    REMEMBERED_BY_COLLECTOR = 3 << 14,  /* 1 MB for each kind */
    REMEMBERED_IN_BACKGROUND = 3 << 17, /* 8 MB for each kind */
    REMEMBERED_USUALLY = 3 << 19,       /* some 100 MB at the very most */
    REMEMBERED_BY_IMPORT = 1 << 24,     /* the whole is about to be in memory anyway */
};

struct access;
struct burst;
struct lookahead;
struct names;
struct raw_stack;
struct writer;

/* `fd` stays the caller's. Equal frames and stacks get equal ids as long as the writer remembers
 * them; past `remembered` of either kind it forgets all, which bounds its memory. */
struct writer *writer_new(int fd, size_t remembered);
void writer_free(struct writer *writer);

/* After a flush, begins another recording in `fd`. It has the run, events and notes of the last;
 * all other ids start afresh. */
void writer_restart(struct writer *writer, int fd, uint64_t started_unix_ns);

void writer_run(struct writer *writer, const struct run_info *run);
/* At most EVENT_LIMIT. */
uint8_t writer_event(struct writer *writer, const struct event_info *event);
uint32_t writer_process(struct writer *writer, const struct process_info *process);
/* For a process that was sampled during its exec, before its program was known. */
void writer_program(struct writer *writer, uint32_t process, const char *path);
/* Masks its secrets. */
void writer_command(struct writer *writer, uint32_t process, const char *command);
uint32_t writer_thread(struct writer *writer, const struct thread_info *thread);
uint32_t writer_module(struct writer *writer, const struct module_info *module);
void writer_module_image(struct writer *writer, uint32_t module, struct span image);
void writer_symbol(struct writer *writer, const struct symbol_info *symbol);

/* `is_new` may be NULL. */
uint32_t writer_frame(struct writer *writer, uint32_t module, uint64_t offset,
                      uint32_t into_function, bool *is_new);
/* Makes a writer_frame that soon follows quicker. */
void writer_prefetch_frame(const struct writer *writer, uint32_t module, uint64_t offset);
/* The stack that has `frame` on top of `parent`, which is a stack or an enum stack_end. */
uint32_t writer_stack(struct writer *writer, uint32_t parent, uint32_t frame);
/* Adds a stack without looking for an equal one. Never mix it with writer_stack on one writer. */
uint32_t writer_new_stack(struct writer *writer, uint32_t parent, uint32_t frame);
/* These add nothing, and give WRITER_NO_ID for what the writer does not remember. */
uint32_t writer_find_frame(const struct writer *writer, uint32_t module, uint64_t offset);
uint32_t writer_find_stack(const struct writer *writer, uint32_t parent, uint32_t frame);
void writer_sample(struct writer *writer, const struct sample *sample);
/* One row for `count` samples, whose weights add up to the sample's. */
void writer_sample_sum(struct writer *writer, const struct sample *sample, uint32_t count);
/* Belongs to the next sample. */
void writer_access(struct writer *writer, const struct access *access);
void writer_burst(struct writer *writer, const struct burst *burst, const struct access *hits);
void writer_lookahead(struct writer *writer, const struct lookahead *ahead,
                      const struct access *hits);
void writer_raw_stack(struct writer *writer, const struct raw_stack *raw);

/* For a module whose names came with its samples, and need no resolving. */
void writer_names(struct writer *writer, uint32_t module, const struct names *names);
void writer_attachment(struct writer *writer, uint64_t kind, struct span bytes);

uint32_t writer_lock(struct writer *writer, const struct lock_info *lock);
/* Each call adds one. Its chain must be no longer than LABEL_DEPTH_LIMIT. */
uint32_t writer_label(struct writer *writer, const struct label_info *label);
void writer_span(struct writer *writer, const struct time_span *span);
/* Writes nothing if the last reading predicts this one. */
void writer_clock(struct writer *writer, struct clock_reading reading);
void writer_wait_totals(struct writer *writer, const struct wait_totals *totals);
void writer_usage(struct writer *writer, const struct usage *usage);
void writer_note(struct writer *writer, const struct note *note);
void writer_end(struct writer *writer, const struct run_end *end);

/* Whether so much has gathered that it should be flushed without waiting for the usual time. */
bool writer_is_full(const struct writer *writer);
/* After a failure the file ends in an unfinished chunk, and nothing more may be flushed. */
ERROR_RESULT struct error *writer_flush(struct writer *writer);
/* In place of flushing: all that has gathered, as records without the chunks around them. */
struct span writer_records(struct writer *writer);
uint64_t writer_file_size(const struct writer *writer);
