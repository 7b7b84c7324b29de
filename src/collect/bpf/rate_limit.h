/* Thins the samples of an event that occurs too often, in the kernel, before a stack is copied.
 * All pass up to the rate, and so does a short burst. Past that they are dropped at random, so the
 * rest are spread evenly over time and favour no place in the code. */
#pragma once

#include <stdint.h>

/* A program for PERF_EVENT_IOC_SET_BPF. All events that have it share the rate, which is in samples
 * a second. Gives -1 if the kernel refuses. */
int rate_limit_open(uint32_t rate);
