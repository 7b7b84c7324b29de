/* The heap of one process, as its records tell it. */
#pragma once

#include "probes/heap/channel.h"
#include "probes/heap/stacks.h"
#include "probes/heap/table.h"
#include "probes/heap/totals.h"
#include "track/process/processes.h"

/* A child has its parent's until one of them changes it. */
struct shared_table {
    struct heap_table table;
    size_t users;
    uint64_t part; /* the last into which its stacks were carried */
};

struct heap_process {
    uint32_t pid;
    uint32_t serial;        /* 0 until it has said that it reports */
    uint32_t parent_serial; /* of the process that it was forked from, or 0 */
    bool is_forked;
    char name[THREAD_NAME_SIZE];
    uint64_t born;        /* older blocks are its parent's */
    uint64_t blind_until; /* records from before may be missing */
    struct shared_table *blocks;
    struct map sites; /* by the key of the stack */
    struct heap_totals totals;
    struct map last_ended;    /* by tid: an index in `ended` */
    live_region_vec ended;    /* a block from malloc has an `end` of 0 */
    live_region_vec unmapped; /* by the last record */
};

struct heap_context {
    struct heap_stacks stacks;
    uint64_t part;    /* how many restarts there have been */
    bool is_counting; /* false before sampling begins, and in pauses */
};

/* `parent` is NULL for a program that begins. */
struct heap_process *heap_process_new(uint32_t pid, uint64_t time, struct heap_process *parent);
void heap_process_free(struct heap_process *process);

/* Takes any record but a greeting. False if it makes no sense. */
bool heap_process_take(struct heap_process *process, const struct heap_record *record,
                       struct process *tracked, struct heap_context *context);
/* Starts to fetch the memory that taking the record will need. */
void heap_process_expect(const struct heap_process *process, const struct heap_record *record);
/* Forgets every block, and takes no new one before `until`. */
void heap_process_forget_blocks(struct heap_process *process, uint64_t until);
/* See heap_restart. `tracked` may be NULL. */
void heap_process_restart(struct heap_process *process, struct process *tracked,
                          const struct heap_context *context, struct stack_carry *carry);
