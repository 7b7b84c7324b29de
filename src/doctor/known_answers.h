/* Holds what a method measured against what the workload is known to have done.
 *
 * Each is true if the two agree, and appends to `finding` the figures that show it or the first
 * disagreement. The limits allow for chance, and for how processors differ; they are meant to catch
 * a counter that counts something else, samples that come late or not at all, and wrong weights. */
#pragma once

#include "doctor/trial.h"

typedef bool known_answer(const struct evidence *evidence, struct buffer *finding);

/* Of WORKLOAD_SPLIT, with one event. */
known_answer answer_time_split, answer_instruction_split, answer_instruction_count;
/* Of WORKLOAD_BRANCHES. */
known_answer answer_branch_misses;
/* Of WORKLOAD_MISSES. */
known_answer answer_cache_misses, answer_estimated_addresses;
/* Of WORKLOAD_STALLS, whose first two events are cycles and instructions. */
known_answer answer_cycles_per_instruction, answer_top_down;
/* Of WORKLOAD_ACCESSES. */
known_answer answer_measured_addresses;
