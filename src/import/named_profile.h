/* Makes a recording of a profile whose frames come with their names, as in a pprof file or the text
 * of perf script. Such a frame is its chain of places, and its offset is a serial number. */
#pragma once

#include "base/interner.h"
#include "recording/writer.h"
#include "symbols/names/names_builder.h"

struct named_place {
    struct span function; /* empty if it is not known */
    struct span file;
    uint32_t line;
    /* Where the function is declared, if known. It tells apart functions of one name. */
    struct span function_file;
    uint32_t function_line;
    uint32_t tag; /* differs between other functions of one name; 0 if not known */
};

struct named_thread {
    uint32_t pid, tid;        /* 0 if not known */
    struct span name;         /* empty if not known */
    struct span process_name; /* empty to take that of the thread whose tid is the pid */
};

struct named_module {
    uint32_t id; /* the writer's */
    bool is_kernel;
    struct names_builder builder;
};

struct counted_sample {
    struct sample sample;
    uint32_t count;
};

/* A caller adds to `events`, and may use `writer` for modules and frames that are
 * still to be named. Once a limit is passed, further calls add nothing and `error` is set. */
struct named_profile {
    struct writer *writer;
    VEC(struct event_info) events;
    struct error *error;
    bool has_other_encoding; /* some name was not UTF-8 */

    struct interner module_paths, frame_keys, thread_keys, strings;
    VEC(struct named_module) modules; /* by path */
    u32_vec frames;                   /* by key */
    VEC(struct thread_info) threads;  /* by key */
    VEC(struct process_info) processes;
    struct map process_numbers; /* by pid */
    VEC(struct counted_sample) samples;
    uint64_t total_weights[UINT8_MAX + 1]; /* by event */
    size_t name_bytes, key_bytes;
    struct buffer scratch;
};

/* The recording goes to `fd`, an empty file. */
void named_profile_open(struct named_profile *profile, int fd);
void named_profile_close(struct named_profile *profile);

/* A text that lasts until the profile is closed. It is cut at a NUL, or if it is very long. */
const char *named_profile_string(struct named_profile *profile, struct span text);
/* `path` is that of the module, a name such as [kernel.kallsyms], or empty. `places` run from the
 * innermost inlined function outwards, and there is at least one. Mangled names are demangled. */
uint32_t named_profile_frame(struct named_profile *profile, struct span path, bool is_kernel,
                             const struct named_place *places, size_t count);
/* `frames` has the leaf first. Without any, the stack is one unknown frame. */
uint32_t named_profile_stack(struct named_profile *profile, enum stack_end root,
                             const u32_vec *frames);
uint32_t named_profile_thread(struct named_profile *profile, struct named_thread thread);
/* A row for `count` samples. Its `event` is an index in `events`; its time may be on any clock. */
void named_profile_sample(struct named_profile *profile, struct sample sample, uint32_t count);

/* `hint` is "" if there is none. */
__attribute__((format(printf, 4, 5))) void named_profile_note(struct named_profile *profile,
                                                              const char *code, const char *hint,
                                                              const char *format, ...);

struct named_run {
    struct run_info info;
    uint64_t duration_ns; /* 0 for the time from the first sample to the last */
    uint8_t main_event;   /* the one to show by default */
    uint64_t lost_samples;
    bool is_cut_short;
};

ERROR_RESULT struct error *named_profile_finish(struct named_profile *profile,
                                                const struct named_run *run);
