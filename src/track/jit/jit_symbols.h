/* Names one process's JIT code, and puts the code itself into the recording.
 *
 * A JIT reuses addresses, so the offset of a JIT frame is not its address. Each piece of code gets
 * a serial number, its place. From a perf map, that is the offset. A jitdump also has the code, so
 * there the offset is the place shifted by JIT_PLACE_SHIFT, plus the distance into the code.
 *
 * Where the code is not yet known for sure, a place is given to the address at that time. Once the
 * JIT's file has caught up, a symbol names that place, or moves its frames to their true offset. */
#pragma once

#include "track/jit/jit_files.h"
#include "track/process/modules.h"

enum {
    JIT_PLACE_SHIFT = 32
};

struct jit_symbols;

/* For the anonymous `module` of its `pid`. */
struct jit_symbols *jit_symbols_new(struct modules *modules, struct tracked_module *module);
/* Whether one of its files is on a removable mount; see mount_is_removable. */
bool jit_symbols_pin_mount(const struct jit_symbols *symbols, uint64_t excused);
/* For a process that has ended, after its last names were written. */
void jit_symbols_close_files(struct jit_symbols *symbols);
void jit_symbols_free(struct jit_symbols *symbols);

/* For a new recording: forgets all places. */
void jit_symbols_restart(struct jit_symbols *symbols);

void jit_symbols_add_dump(struct jit_symbols *symbols, const struct map_event *event);
/* See jit_files_tell. */
bool jit_symbols_tell(struct jit_symbols *symbols, struct span records);

/* Whether jit_symbols_code can find any. */
bool jit_symbols_have_code(const struct jit_symbols *symbols);
/* The piece of code at `address` as far as is known yet, or NULL. It lasts until the next call. */
const struct mapping *jit_symbols_code(struct jit_symbols *symbols, uint64_t address,
                                       uint64_t time);

/* The offset for a frame of one sample. */
uint64_t jit_symbols_place(struct jit_symbols *symbols, uint64_t address, uint64_t time);
/* Writes the names that are now known; if `is_last`, also those that are only the best known. */
void jit_symbols_write(struct jit_symbols *symbols, bool is_last);
