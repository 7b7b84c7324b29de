/* What a recording says of how it was made. */
#pragma once

#include "base/buffer.h"
#include "collect/sampler/sampler.h"
#include "recording/writer.h"

/* The machine, the target, the events, and a note for each way in which the plan was not met. */
void write_setup(struct writer *writer, const struct plan *plan, const struct sampler *sampler);
/* Appends the command, the processes or the cgroup, and the CPUs if only some were chosen. */
void describe_target(const struct plan *plan, struct buffer *text);
/* Notes on counters that stayed at zero, and on the cure if samples were lost for want of locked
 * memory. */
void write_loss_notes(struct writer *writer, const struct sampler *sampler,
                      const struct usage *usage);

__attribute__((format(printf, 4, 5))) void write_note(struct writer *writer, const char *code,
                                                      const char *hint, const char *format, ...);
