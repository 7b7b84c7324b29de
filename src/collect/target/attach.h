/* Starts watching processes that already run, with their threads and descendants. */
#pragma once

#include "collect/recorder.h"

struct attached_process {
    uint32_t pid;
    bool was_named; /* and not just found as a descendant */
    bool is_gone;
    uint64_t started_ns;
    uint64_t user_ns, system_ns; /* when last looked at */
};

struct attachment_list {
    VEC(struct attached_process) processes;
};

/* The id of a thread stands for its process. */
ERROR_RESULT struct error *attach(struct recorder *recorder, const u32_vec *pids,
                                  struct attachment_list *attached);
/* Only lists the processes and their descendants. */
ERROR_RESULT struct error *attach_find(const u32_vec *pids, struct attachment_list *attached);
/* Adds the CPU time since the last call to the split in `usage`. False once all the named
 * processes have ended. */
bool attach_check(struct attachment_list *attached, struct usage *usage);
