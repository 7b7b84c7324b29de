/* Follows processes through the stream of perf records, unwinds their samples and writes them. */
#pragma once

#include "base/map.h"
#include "recording/writer.h"
#include "track/stream/order.h"

struct tracker_options {
    const struct arch *kernel_arch;
    bool hold_files;       /* keep the files of sampled modules open, for tracker_held_files */
    bool keep_stacks;      /* write the raw stacks of samples that lacked unwind tables */
    bool is_frugal;        /* spend a little time to stay small */
    struct origin *origin; /* NULL for the running system */
    bool reads_commands;   /* of the processes, from /proc */
    /* Ends with NULL; or NULL for none. They need an origin that reads memory. */
    const struct runtime_type *const *runtimes;
    struct snapshots *snapshots; /* for the runtimes, or NULL; it must outlive the tracker */
};

/* Threads that walk stacks for the tracker; see batch.h. */
struct readers {
    size_t count;
    bool are_eager; /* they are woken even for a few samples */
};

struct tracker;

struct tracker *tracker_new(struct writer *writer, const struct tracker_options *options);
void tracker_free(struct tracker *tracker);

/* Takes a record about a fork, exit, name, mapping or kernel code, and ignores any other. */
void tracker_follow(struct tracker *tracker, struct span record);
/* For code that no record tells of. */
void tracker_follow_kernel(struct tracker *tracker, const struct kernel_code_event *code);
/* Takes whole records of a jitdump that the process did not write to a file. They come in time
 * order with its samples. False if they cannot be kept. */
bool tracker_tell_jit(struct tracker *tracker, uint32_t pid, struct span records);
/* `sample` has its time, weight, CPU and event; the tracker adds the thread and the stack. */
struct sample tracker_sample(struct tracker *tracker, const struct perf_sample *taken,
                             struct sample sample);
/* From now on tracker_sample may put its work off, and what it returns has no stack. Its samples
 * must come from `order`, and each drain of that must be followed by tracker_catch_up. */
void tracker_share_work(struct tracker *tracker, struct order *order, struct readers readers);
void tracker_catch_up(struct tracker *tracker);
/* Adds them without writing the sample. False if it is of Scorch's own work within the program; the
 * stack then ends where the program called the library. */
bool tracker_place(struct tracker *tracker, const struct perf_sample *taken, struct sample *sample);
/* Their ids in the recording. */
uint32_t tracker_thread_id(struct tracker *tracker, uint32_t pid, uint32_t tid);
uint32_t tracker_process_id(struct tracker *tracker, uint32_t pid);
/* The id of the file whose code is mapped nearest below `address`, which may be in its data, and
 * that address as the file's symbols would have it. */
bool tracker_module_below(struct tracker *tracker, uint32_t pid, uint64_t address, uint64_t *module,
                          uint64_t *own_address);

/* From now on it keeps the mappings of data too. */
void tracker_follow_data(struct tracker *tracker);
/* The thread that was sampled, with its process read from /proc if that is needed. */
struct thread *tracker_thread(struct tracker *tracker, const struct perf_sample *taken);
struct processes *tracker_processes(struct tracker *tracker);
struct modules *tracker_modules(struct tracker *tracker);
struct stack_pipeline *tracker_stack_pipeline(struct tracker *tracker);
/* For addresses in no mapping. It lasts as long as the tracker. */
struct tracked_module *tracker_unknown_module(const struct tracker *tracker);
const struct arch *tracker_kernel_arch(const struct tracker *tracker);

/* Learns of a process that is already running from /proc. */
void tracker_adopt(struct tracker *tracker, uint32_t pid);
/* Lets the tracker see, in the records that are still to come, when /proc is too far ahead of the
 * stream to be believed. */
void tracker_look_ahead(struct tracker *tracker, const struct order *order);
/* `pids` are all the processes that there are to follow. Those that are new are adopted when they
 * are first sampled, or during tracker_work if that comes sooner. */
void tracker_census(struct tracker *tracker, const u32_vec *pids);
/* Reads the kernel's symbols, by which tracker_is_idle tells an idle CPU's interrupts from idling.
 */
void tracker_load_kernel_names(struct tracker *tracker);
bool tracker_is_idle(const struct tracker *tracker, const struct perf_sample *taken);
/* Learns of a process that is about to exec, and whose records will tell the rest. */
void tracker_expect(struct tracker *tracker, uint32_t pid);
/* Records were lost, so each process is read from /proc again when it is next sampled. */
void tracker_mark_stale(struct tracker *tracker);

/* Does a millisecond or so of what can wait, such as reading the kernel's symbols. True while
 * there is more. */
bool tracker_work(struct tracker *tracker);
/* When the rings should be read at the latest, however empty they are; or UINT64_MAX. */
uint64_t tracker_due(const struct tracker *tracker, uint64_t now);
/* Before each flush: writes the names that have become known, and forgets what has ended. */
void tracker_settle(struct tracker *tracker);
/* Likewise, but waits for all work. Comes before the last flush. */
void tracker_finish(struct tracker *tracker);
/* After tracker_finish, for a writer that is restarted. Files stay held for the last `kept`
 * recordings. */
void tracker_restart(struct tracker *tracker, uint64_t kept);

/* The caller pins the mount of `fd` in any case, so the files there need no copies. */
void tracker_excuse_mount(struct tracker *tracker, int fd);
/* After tracker_finish, for a tracker that lives on only to hold its files. */
void tracker_leave_mounts(struct tracker *tracker);

bool tracker_knows_thread(const struct tracker *tracker, uint32_t pid, uint32_t tid);
bool tracker_thread_runs(const struct tracker *tracker, uint32_t pid, uint32_t tid);
bool tracker_saw_exit(const struct tracker *tracker, uint32_t pid);
/* When a mapping last named a file that was new. */
uint64_t tracker_last_opened_file(const struct tracker *tracker);
uint64_t tracker_threads_seen(const struct tracker *tracker);
/* Of all processes together. */
size_t tracker_mapping_count(const struct tracker *tracker);
size_t tracker_running_processes(const struct tracker *tracker);
/* Maps the id of each recorded module whose file is held to a descriptor that stays the tracker's.
 */
void tracker_held_files(const struct tracker *tracker, struct map *fds);

/* Likewise, but the descriptors become the caller's. For a tracker that is about to be freed. */
void tracker_take_held_files(struct tracker *tracker, struct map *fds);

struct held_file {
    struct identity identity;
    int fd;
};
typedef VEC(struct held_file) held_file_vec;

/* Likewise, with those that are held for earlier recordings. */
void tracker_all_held_files(const struct tracker *tracker, held_file_vec *files);
/* For a caller that needs only those, and not tracker_held_files. */
void tracker_hold_one_file_per_build(struct tracker *tracker);
