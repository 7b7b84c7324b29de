/* Facts about this machine, and about what this user may do on it. */
#pragma once

#include "base/arena.h"
#include "recording/facts.h"

#include <limits.h>

#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode, which the kernel fixes */

enum {
    PARANOID_UNKNOWN = INT_MIN,
    CPU_LIMIT = 8192,
};

/* Reads a list such as "0-3,8". False if it is malformed, or names a CPU past CPU_LIMIT. */
bool cpu_list_parse(const char *text, u32_vec *cpus);
void system_online_cpus(u32_vec *cpus);

/* kernel.perf_event_paranoid */
int system_paranoid_level(void);
uint64_t system_sample_rate_limit(void);
/* In the first user namespace, which is where perf events look. */
bool system_has_capability(unsigned capability);
/* The highest clock rate, or else the present one; 0 if the kernel tells neither. */
uint64_t system_cpu_mhz(void);
bool system_is_container(void);
bool system_is_virtual_machine(void);
/* The bytes of ring that this user may lock in all, less whatever other profilers hold now.
 * UINT64_MAX if there is no limit. */
uint64_t system_ring_allowance(size_t online_cpus);
/* Raises this process's limits on open files and locked memory as far as it may. */
void system_raise_limits(void);
/* On Linux 6.12 and later, a thread with a short time slice preempts busy ones when it wakes. It
 * needs no privilege, and gives no more CPU time in all. */
void system_ask_for_slice(uint64_t ns);
/* The architecture of the kernel, which may be wider than this program's. */
const struct arch *system_kernel_arch(void);
/* How far this process's monotonic clock is ahead of the samples', which knows no namespaces. */
uint64_t system_time_namespace_offset(void);

/* Fills in all but the target. Strings go into `arena`. */
void system_describe(struct run_info *run, struct arena *arena);
