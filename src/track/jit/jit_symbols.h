/* Names one process's JIT code.
 *
 * A JIT reuses addresses, so the offset of a JIT frame is not its address but a serial number, its
 * place, which stands for one piece of code. Where the name is not yet known for sure, a place is
 * given to the address at that time, and named once the JIT's file has caught up. */
#pragma once

#include "recording/writer.h"
#include "track/jit/jit_files.h"

struct jit_symbols;

struct jit_symbols *jit_symbols_new(uint32_t pid);
/* Whether one of its files is on a removable mount; see mount_is_removable. */
bool jit_symbols_pin_mount(const struct jit_symbols *symbols, uint64_t excused);
/* For a process that has ended, after its last names were written. */
void jit_symbols_close_files(struct jit_symbols *symbols);
void jit_symbols_free(struct jit_symbols *symbols);

/* For a new recording: forgets all places. */
void jit_symbols_restart(struct jit_symbols *symbols);

void jit_symbols_add_dump(struct jit_symbols *symbols, const struct map_event *event);
uint64_t jit_symbols_place(struct jit_symbols *symbols, uint64_t address, uint64_t time);
/* Writes the names that are now known; if `is_last`, also those that are only the best known. */
void jit_symbols_write(struct jit_symbols *symbols, struct writer *writer, uint32_t module,
                       bool is_last);
