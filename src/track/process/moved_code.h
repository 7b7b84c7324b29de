/* Programs move their code to huge pages by mapping other memory over it and copying it in. The
 * kernel reports that like generated code, which may also land where an unloaded library was. Only
 * the content tells the two apart: the memory is the file's if three in four of the places that are
 * compared agree. Memory that cannot be read, as in a perf.data or under Yama's ptrace_scope, is
 * the file's only if it lies over the main program's code or, on attaching, between the other
 * mappings of a library. */
#pragma once

#include "track/process/modules.h"
#include "unwind/address_space.h"

enum code_verdict {
    CODE_SAME,
    CODE_DIFFERENT,
    CODE_BLANK,      /* nothing has been written there yet */
    CODE_UNREADABLE, /* the process has ended, or is closed to us */
};

/* A place is a mapping that a file's code would have, if the memory there holds a copy of it. */
typedef VEC(struct mapping) place_vec;
typedef VEC(struct map_event) map_event_vec;

/* `module` is that of the new memory, or NULL if it is anonymous. The first tells whether it could
 * be a copy at all, and the second whether of code of `file`. */
bool moved_code_may_be_in(const struct tracked_module *module);
bool moved_code_may_be_of(const struct tracked_module *module, const struct tracked_module *file);
/* Compares the memory of thread `tid` with what `place` would put there. */
enum code_verdict moved_code_compare(uint32_t tid, const struct mapping *place, bool is_anonymous);

/* Wine maps the headers of a PE file, and reads each section into anonymous memory unless it starts
 * at a page of the file. If `event` maps such headers, the first adds the places of the code. The
 * second tells whether `event` is Wine making one of them executable. */
void moved_code_of_pe_file(struct tracked_module *file, const struct map_event *event,
                           place_vec *places);
bool moved_code_is_pe_section(const struct mapping *place, const struct map_event *event);

/* In a process that was found running, no earlier mapping tells what was there. These add the
 * places that follow from the files on both sides of the mapping at `index`, and from where the
 * kernel loaded the program of the thread that a mapping names. */
void moved_code_near(struct modules *modules, const map_event_vec *all, size_t index,
                     place_vec *places);
void moved_code_of_program(struct modules *modules, const struct map_event *thread,
                           place_vec *places);
