/* The table by which Go's runtime names its own code (pclntab), as Go 1.18 and later write it.
 * It survives stripping, and has lines and inlined functions. The bytes are untrusted. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/location.h"

struct go_table {
    bool has_start_lines; /* the layout since Go 1.20 */
    uint8_t instruction_size;
    uint64_t text, function_count;
    struct span names, units, files, values, functions;
    struct span function_data; /* empty if it was not found: then nothing shows as inlined */
};

/* False if `binary` has no such table. */
bool go_table_find(struct go_table *table, const struct elf_file *binary);
/* `bytes` begin with the table's header. Leaves `function_data` empty. */
bool go_table_parse(struct go_table *table, struct span bytes);
/* Fills the empty `location`, unless the address is outside Go's code. */
void go_table_locate(const struct go_table *table, uint64_t address, struct location *location);
