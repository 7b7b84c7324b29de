/* A recording in memory. Its parts refer to one another by index, and every index is valid,
 * whatever the file held: what a damaged chunk took away is replaced by a marked stand-in. */
#pragma once

#include "base/arena.h"
#include "base/progress.h"
#include "recording/access.h"
#include "recording/facts.h"
#include "recording/format.h"
#include "recording/names.h"
#include "recording/samples.h"
#include "recording/waits.h"
#include "unwind/stack_end.h"

struct recorded_module {
    struct module_info info;
    uint64_t id;                     /* its number in the file */
    struct span image;               /* the ELF file itself where it is embedded, as the vDSO is */
    VEC(struct symbol_info) symbols; /* in the order written */
    struct names *names;             /* owned; NULL until resolved */
    const char *advice; /* on missing names, where another machine worked that out; or NULL */
    int held_fd;        /* -1, unless the recorder lends the file that it held; never closed here */
    uint32_t namer;     /* the user with whose rights root opens its paths; see file_namer */
};

/* Lists for text_is_listed: the libraries that run teams of threads. See profile/teams.h. */
#define OPENMP_MODULES "libgomp.* libgomp-* libomp.* libomp5.* libomp-* libiomp5* libnvomp.*"
#define TBB_MODULES "libtbb.* libtbb_debug.* libtbb-*"

/* Whether it is one of those, or has one linked in. */
bool module_runs_teams(const struct recorded_module *module);

/* The same module and offset may occur more than once. */
struct recorded_frame {
    uint64_t offset;
    uint32_t module;
    uint32_t into_function; /* as in struct frame */
};

/* A stack is its leaf frame and the stack of its caller, which has a lower index. The first
 * STACK_END_COUNT are roots: they have no frame, and their index is an enum stack_end. Equal stacks
 * may occur more than once. None is deeper than STACK_DEPTH_LIMIT. */
struct recorded_stack {
    uint32_t parent, frame;
};

/* A record of a resolved chunk that is decoded only when it is needed, such as code or source. */
struct attachment {
    uint64_t kind;
    struct span bytes;
};

struct recording {
    uint32_t format_version;
    uint64_t file_size;
    bool complete; /* false if the recorder died; `end` is meaningless then */
    struct run_end end;
    size_t damaged_chunks; /* not counting an unfinished last one */

    struct run_info run;
    bool file_has_secret; /* in its command line, which `run` has masked */
    struct usage usage;   /* has an entry for each event */
    VEC(struct event_info) events;
    VEC(struct note) notes;
    VEC(struct clock_reading) clock; /* the first is at time 0 */
    VEC(struct process_info) processes;
    VEC(struct thread_info) threads;
    VEC(struct recorded_module) modules;
    VEC(struct recorded_frame) frames;
    VEC(struct recorded_stack) stacks;
    struct samples samples;
    /* By event, as far as any has samples that state a weight w: the sum of w * (w - period). Rows
     * that are summed no longer show how unequal their samples were. */
    VEC(double) weight_excess;
    VEC(struct label_info) labels; /* 0 is the empty chain; none is longer than LABEL_DEPTH_LIMIT */
    VEC(struct time_span) spans;
    VEC(struct lock_info) locks;
    struct wait_totals wait_totals;
    access_vec accesses; /* those of samples are in the order of the samples */
    VEC(struct burst) bursts;
    VEC(struct lookahead) lookaheads;
    struct interner mapped_paths; /* of the accesses */
    VEC(struct attachment) attachments;
    VEC(struct span) raw_stack_chunks;

    struct arena arena;        /* holds the strings and spans */
    struct arena module_arena; /* except those that were read for modules and attachments */
};

struct read_options {
    /* NULL keeps every sample apart. So does a recording of waits, the heap or addresses, or one
     * with labels, raw stacks or teams of threads, or that of a rank if times matter. */
    const struct sample_detail *detail;
    struct progress progress;
};

/* Whether a file that starts with these bytes is a recording, of whatever version. */
bool recording_recognise(struct span start);
/* Reads all that is intact. Fails only if nothing is, as in a file that is no recording or too new,
 * or if the file claims far more memory than its size can account for. */
ERROR_RESULT struct error *recording_parse(struct span file, struct recording **recording);
ERROR_RESULT struct error *recording_parse_with(struct span file,
                                                const struct read_options *options,
                                                struct recording **recording);
/* Reads a recording from its records alone, without a file's header and chunks: see writer_records.
 */
ERROR_RESULT struct error *recording_parse_records(struct span records,
                                                   struct recording **recording);
ERROR_RESULT struct error *recording_open(const char *path, struct recording **recording);
ERROR_RESULT struct error *recording_open_with(const char *path, const struct read_options *options,
                                               struct recording **recording);
/* Replaces the names, command lines and attachments in the file that `recording` came from with
 * those that it has now. Atomic: on failure the file is as it was. */
ERROR_RESULT struct error *recording_store_resolved(const struct recording *recording,
                                                    const char *path);
/* The same, but after a short run it does not wait for the disk. That wait keeps a power cut from
 * taking samples that were on the disk already, and those of a short run are not. */
ERROR_RESULT struct error *recording_store_just_recorded(const struct recording *recording,
                                                         const char *path);
/* Does what recording_store_resolved does, but writes the result to `to`, and leaves `from` as it
 * is. */
ERROR_RESULT struct error *recording_copy_resolved(const struct recording *recording, int from,
                                                   int to);
/* Notes that the paths in it are the choice of whoever owns the file that it came from. */
void recording_set_owner(struct recording *recording, uint32_t owner);
void recording_free(struct recording *recording);
/* Frees what a module owns outside the arenas. */
void recorded_module_free(struct recorded_module *module);

/* Leaves only the program's name of the run's command, and forgets those of the processes. */
void recording_drop_arguments(struct recording *recording);
/* In nanoseconds since 1970, or 0 if the recording cannot tell, as none of format 1 can. */
uint64_t recording_time_of_day(const struct recording *recording, uint64_t time);
/* The first label with that key in a chain, or NULL. */
const struct label_info *recording_label(const struct recording *recording, uint32_t labels,
                                         enum label_key key);

/* The lock that a chain of labels names, or NULL. */
static inline const struct lock_info *recording_lock(const struct recording *recording,
                                                     uint32_t labels) {
    const struct label_info *label = recording_label(recording, labels, LABEL_KEY_LOCK);
    return label ? &recording->locks.items[label->value] : NULL;
}

/* Whether the target waited for all the time that is not in its CPU time. */
static inline bool recording_shows_waiting(const struct recording *recording) {
    return recording->run.target_kind <= TARGET_PROCESSES &&
           !(recording->events.len && recording->events.items[0].flags & EVENT_CHOSEN_CPUS);
}

static inline uint64_t recording_sample_weight(const struct recording *recording, size_t sample) {
    const struct samples *samples = &recording->samples;
    return samples->weight ? samples->weight[sample]
                           : recording->events.items[samples->event[sample]].period;
}
