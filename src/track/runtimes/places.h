/* The places in source that one kind of runtime has named. Their numbers are the offsets in its
 * MODULE_INTERPRETED module. */
#pragma once

#include "track/runtimes/runtime.h"

struct runtime_places *runtime_places_new(void);
void runtime_places_free(struct runtime_places *places);

/* Equal places get equal numbers. A program can make names without end, so past a limit on their
 * memory all new ones are one place, whose name says so. */
uint64_t runtime_places_add(struct runtime_places *places, struct runtime_place place);
void runtime_places_write(const struct runtime_places *places, uint64_t number,
                          struct writer *writer, uint32_t module);
bool runtime_places_is_first_note(struct runtime_places *places, const char *text);
