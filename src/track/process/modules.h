/* The modules that the tracked processes have mapped. Each is opened when it is mapped, and enters
 * the recording when a sample first touches it. */
#pragma once

#include "base/buffer.h"
#include "base/dict.h"
#include "base/range_map.h"
#include "recording/writer.h"
#include "track/process/mapped_file.h"
#include "track/process/residency.h"

#define NOT_RECORDED UINT32_MAX

/* What a type of runtime has worked out about a file. */
struct module_study {
    void *facts;
    void (*forget)(void *facts);
};

struct tracked_module {
    struct module module; /* first, so that a frame's module leads back here */
    uint32_t recorded_id;
    uint64_t sampled_in;   /* 1 + the number of the last recording that it entered, or 0 */
    uint64_t last_checked; /* for changes to its file */
    struct tracked_module **listing; /* its value in `by_key`, or NULL */
    char *path;
    char *problem; /* why it has no image, or NULL */
    struct identity build_id;
    struct mapped_file file;
    struct buffer vdso;
    struct jit_symbols *jit;       /* for anonymous code */
    uint32_t pid;                  /* likewise */
    struct runtime_places *places; /* of a runtime's functions; see runtimes/places.h */
    unsigned claimed_by;           /* a bit for each type of runtime, once `was_offered` to them */
    VEC(struct module_study) studies;
    struct range forwarding; /* empty unless it is the heap library; see stacks/own_work.c */
    bool was_offered;
    bool is_unchecked;  /* in an import: no build ID shows that its file is the one that ran */
    bool is_mapped;     /* for modules_sweep and modules_unpin */
    bool pins_mount;    /* it holds a file of a removable mount, and not a copy */
    bool is_uncopyable; /* a copy was tried, and failed */
};

struct modules {
    struct writer *writer;
    bool hold_files;          /* keep those that were sampled, for resolving */
    bool holds_one_per_build; /* enough for whoever finds them by their identity */
    bool is_frugal;
    struct origin *origin;
    struct residency residency;
    const struct span *kernel_table; /* a mapped file that is trimmed with theirs, or NULL */
    VEC(struct tracked_module *) all;
    DICT(struct tracked_module *) by_key;
    uint32_t next_id;
    uint64_t recording, oldest_kept; /* recordings are numbered from 0 */
    uint64_t last_opened;
    size_t sweep_at;
    uint64_t copied_bytes;  /* of the copies that exist or are being made */
    uint64_t excused_mount; /* see mount_is_removable */
    size_t copying;         /* how many modules are being copied */
    bool may_pin_mounts;    /* modules_unpin has something to look at */
    bool has_told_limit;
};

static inline struct tracked_module *tracked(struct module *module) {
    return (struct tracked_module *)module;
}

static inline bool module_is_scorchs(const struct tracked_module *module) {
    return module->forwarding.end;
}

/* A module that has no file. */
struct tracked_module *modules_add(struct modules *modules, enum module_kind kind,
                                   const char *path);
/* The module behind a mapping, or NULL if that is anonymous memory. */
struct tracked_module *modules_for_mapping(struct modules *modules, const struct map_event *event,
                                           uint32_t parent_pid);
/* For an origin. The first two look at the running system; the third leaves that to its caller. */
struct tracked_module *modules_open_file(struct modules *modules, const struct map_event *event,
                                         uint32_t parent_pid);
struct tracked_module *modules_open_vdso(struct modules *modules, const struct map_event *event);
struct tracked_module *modules_find_or_add(struct modules *modules, enum module_kind kind,
                                           const struct map_event *event, bool *is_new);
/* Writes the module's record, if that is still to do, and returns its id. */
uint32_t modules_record(struct modules *modules, struct tracked_module *module);

/* For a new recording. The files that only those before the last `kept` need are held no longer. */
void modules_restart(struct modules *modules, uint64_t kept);

static inline bool modules_hold(const struct modules *modules,
                                const struct tracked_module *module) {
    return modules->hold_files && module->file.fd >= 0 && module->sampled_in > modules->oldest_kept;
}

/* If frugal, lets go of the pages of their files once there are many. */
void modules_trim(struct modules *modules);

/* The caller sets `is_mapped` on those that running processes use. The others let go of removable
 * mounts: at once if no name is needed from them, and otherwise once modules_work has copied them.
 */
void modules_unpin(struct modules *modules);
/* Copies a piece of a file. False if there was nothing to do. */
bool modules_work(struct modules *modules);

/* When a sweep is due, the caller sets `is_mapped` on those in use, and the others are let go. */
bool modules_need_sweep(const struct modules *modules);
void modules_sweep(struct modules *modules);
void modules_free(struct modules *modules);
