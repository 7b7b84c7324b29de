/* The heap of one process, as its records tell it. */
#pragma once

#include "probes/heap/blocks.h"
#include "probes/heap/channel.h"
#include "probes/heap/stacks.h"
#include "probes/heap/totals.h"

/* What is needed of a thread from one record to the next. */
struct heap_thread {
    uint32_t tid;
    uint32_t recorded_id; /* or NOT_RECORDED until it is needed in this part */
    /* What it last freed or unmapped. It has no size if that was not known, and a block from malloc
     * has an `end` of 0. */
    struct live_region ended;
    bool ended_as_temporary; /* if that was a block */
    uint32_t copied_site;    /* 1 + the site of its last HEAP_STACK_COPY, or 0 */
};

struct heap_process {
    uint32_t pid;
    uint32_t serial;        /* 0 until it has said that it reports */
    uint32_t parent_serial; /* of the process that it was forked from, or 0 */
    bool is_forked, is_exiting;
    char name[THREAD_NAME_SIZE];
    uint64_t born;        /* older mappings are its parent's */
    uint64_t blind_until; /* records from before may be missing */
    struct heap_blocks *blocks;
    struct map stacks;       /* by the library's key: a struct known_stack */
    struct map copied_sites; /* by the id of a stack in this part: 1 + its site */
    struct heap_totals totals;
    struct map threads;         /* by tid */
    struct heap_thread *thread; /* of the last record, or NULL */
};

struct heap_context {
    struct heap_stacks stacks;
    struct heap_output output;
    uint64_t part;    /* how many restarts there have been */
    bool is_counting; /* false before sampling begins, and in pauses */
};

/* `parent` is NULL for a program that begins. */
struct heap_process *heap_process_new(uint32_t pid, uint64_t time, struct heap_process *parent,
                                      bool inherits_blocks);
void heap_process_free(struct heap_process *process);
void heap_process_end_thread(struct heap_process *process, uint32_t tid);

/* Takes a record about a stack or a block. False if it makes no sense. */
bool heap_process_take(struct heap_process *process, const struct heap_record *record,
                       struct span payload, struct process *tracked, struct heap_context *context);
/* The short way for a block that is freed at once, which most are in a program that allocates fast.
 * False, with nothing changed, if it takes the long one. */
bool heap_process_take_temporary(struct heap_process *process, const struct heap_record *record);
/* Starts to fetch the memory that taking the record will need. Another record follows it. */
void heap_process_expect(const struct heap_process *process, const struct heap_record *record);
/* Forgets every block, and takes no new one before `until`. */
void heap_process_forget_blocks(struct heap_process *process, const struct heap_context *context,
                                uint64_t until);
/* See heap_restart. `tracked` has a thread. */
void heap_process_restart(struct heap_process *process, struct process *tracked,
                          const struct heap_context *context, struct stack_carry *carry);
