/* Records waits. The kernel's switch records give the length of each. The stack comes with the
 * switch where that is permitted and the rate allows, and otherwise from a poll of /proc.
 * Each function but the first two does nothing for a recorder that has no `waits`. */
#pragma once

#include "collect/recorder.h"

/* Refuses what cannot be done. Sets the event that gives stacks at switches, without its sampled
 * fields, if this user may have it and may see the kernel's names, which tell why a thread blocks.
 */
ERROR_RESULT struct error *waits_check(const struct plan *plan,
                                       struct perf_event_attr *at_switches);
/* After the plan's own events were written. Its first must be the timer. */
struct waits *waits_new(struct recorder *recorder);
void waits_free(struct recorder *recorder);

/* For a thread that was there before its events. */
void waits_adopt(struct recorder *recorder, uint32_t pid, uint32_t tid);
/* Sees each record before the tracker does. True if it is of no use to anyone else. */
bool waits_take(struct recorder *recorder, const struct ordered_record *record,
                const struct open_event *source);
void waits_sample(struct recorder *recorder, const struct perf_sample *sample,
                  const struct sample *written);
/* Records of switches were lost. */
void waits_distrust(struct recorder *recorder);

/* Does what is due, and returns when it should next be called. */
uint64_t waits_work(struct recorder *recorder);
/* Books all time up to now, and from now on books it or not. */
void waits_mark(struct recorder *recorder, bool is_booking);
/* Before a flush. */
void waits_write_totals(struct recorder *recorder);
/* After the writer and the tracker were restarted. */
void waits_restart(struct recorder *recorder);
