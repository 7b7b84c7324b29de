/* Functions, lines and inlined calls from Go's own table, which survives stripping. */
#pragma once

#include "image/go_table.h"
#include "symbols/location.h"

/* Fills the empty `location`, unless the address is outside Go's code. */
void go_names_locate(const struct go_table *table, uint64_t address, struct location *location);
