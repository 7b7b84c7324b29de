/* A unit's line table: its source files, and the line of each address. */
#pragma once

#include "symbols/dwarf/file.h"

struct source_file {
    const char *name, *folder; /* as in the table; `folder` may be NULL */
    const char *path;          /* whole, and without needless "." and ".." */
    const uint8_t *md5;        /* 16 bytes, or NULL */
};

/* The file that the unit's entries call `number`, or NULL. Valid until dwarf_lines_free. */
const struct source_file *dwarf_source_file(struct dwarf_unit *unit, uint64_t number);
/* False if the table does not cover `address`. */
bool dwarf_line_at(struct dwarf_unit *unit, uint64_t address, const struct source_file **file,
                   uint32_t *line);
/* After dwarf_line_at gave true: the first address at which the line may be another. */
uint64_t dwarf_line_end(const struct dwarf_unit *unit);
void dwarf_lines_free(struct line_table *table);
