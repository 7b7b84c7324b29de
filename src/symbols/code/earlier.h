/* A timer interrupts after the instruction that held the processor up, so its sample has the
 * address of the next one. Where only one instruction can have run before that, this finds it. It
 * does so on x86, for compiled code that has lines. */
#pragma once

#include "symbols/module_symbols.h"

/* By module: the offsets at which timers' samples were taken, ascending. The caller frees them. */
wanted_vec *timer_leaves_find(const struct recording *recording);
void timer_leaves_free(const struct recording *recording, wanted_vec *leaves);

/* Sets `earlier` for those of the leaves where it is certain, and adds the offsets that they lead
 * to. `names` has all the leaves. */
void mark_earlier_instructions(struct module_symbols *symbols, const struct module_info *module,
                               const wanted_vec *leaves, struct names *names);
