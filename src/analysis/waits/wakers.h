/* Infers who ended a wait, where the kernel did not tell and the futex named nobody.
 *
 * Whoever wakes a thread has just finished something: it came out of a wait of its own, left a
 * function, or is about to block or end. So each such *moment* near the end of a wait is a suspect.
 * A bystander's moments fall there by chance, and the waker's every time. The suspect is chosen
 * whose sort of moment goes most regularly with the ends of that sort of wait. */
#pragma once

#include "analysis/waits/history.h"

/* Sets `waker`, with the basis WAKER_GUESSED, where the evidence is enough. */
void wakers_infer(struct history *history);
