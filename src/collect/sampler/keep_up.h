/* What the recorder does so as not to fall behind the kernel. */
#pragma once

#include "collect/recorder.h"

/* Asks the scheduler to run this thread promptly, as far as this user may. */
void keep_up_begin(struct recorder *recorder);
void keep_up_end(struct recorder *recorder);
/* Gives the tracker threads to walk stacks, if one might not be enough. */
void keep_up_with_readers(struct recorder *recorder);
/* Before a drain: looks at the rings, changes gear if need be, and says so in the recording.
 * `late_ns` is how long ago the recorder meant to be here. */
void keep_up(struct recorder *recorder, uint64_t now, uint64_t late_ns);
