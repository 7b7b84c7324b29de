/* The processes and threads that exist at this point of the stream. */
#pragma once

#include "track/process/modules.h"
#include "track/process/proc.h"
#include "track/stacks/holes.h"
#include "unwind/address_space.h"

struct thread {
    struct process *process;
    uint32_t tid, recorded_id;
    bool has_exited;
    char name[THREAD_NAME_SIZE];
    char runtime_name[THREAD_NAME_SIZE]; /* as the program knows it, or ""; it is not inherited */
};

typedef VEC(struct runtime *) runtime_vec;

struct process {
    uint32_t pid, parent_pid, recorded_id;
    char name[THREAD_NAME_SIZE];
    char *program;             /* the first file whose code it mapped, or NULL */
    char *command;             /* from proc_command_line, or NULL */
    unsigned command_attempts; /* to read it */
    struct map threads;        /* by tid */
    size_t running_threads;
    struct address_space space;
    struct range_map data; /* empty unless data is followed; see data_space.h */
    struct stack_holes holes;
    runtime_vec runtimes;
    struct tracked_module *anonymous; /* or NULL */
    bool is_stale;                    /* records about it may be missing */
    bool was_absent;                  /* from the last census */
    bool is_execing;                  /* its registers may still be those of the program before */
};

/* `{0}` is an empty table. */
struct processes {
    struct map by_pid;
    VEC(struct task_event) exits; /* that are not yet forgotten, oldest first */
    uint64_t threads_seen;
};

/* Each adds what it does not know, without a name; such a process is stale. */
struct process *processes_get(struct processes *table, uint32_t pid);
struct thread *processes_thread(struct processes *table, uint32_t pid, uint32_t tid);
/* NULL if it is not known. */
struct thread *processes_find_thread(const struct processes *table, uint32_t pid, uint32_t tid);

void processes_fork(struct processes *table, const struct task_event *event);
void processes_name(struct processes *table, const struct name_event *event);
/* A thread can be sampled on its way out, so it is only forgotten by processes_forget. */
void processes_exit(struct processes *table, const struct task_event *event);
void processes_forget(struct processes *table, uint64_t exited_before);
/* `pids` are those that there are. Forgets any other that the last census lacked too; one that only
 * this lacks may be younger than the list. */
void processes_census(struct processes *table, const u32_vec *pids);
/* For a new recording, which knows none of them yet. */
void processes_unrecord(struct processes *table);
void processes_free(struct processes *table);

void thread_name_by_runtime(struct thread *thread, const char *name);
/* Writes the records of the thread and its process, if that is still to do. */
uint32_t thread_record(struct thread *thread, struct writer *writer);
