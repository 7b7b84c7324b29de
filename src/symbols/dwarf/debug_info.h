/* A module's DWARF, across all the files that hold it: from addresses to functions and lines. */
#pragma once

#include "symbols/dwarf/entry.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/find/module_files.h"
#include "symbols/location.h"

struct debug_info;

/* `files->dwarf` is not NULL. The arguments must outlive the result. */
struct debug_info *debug_info_new(struct module_files *files, struct symbol_table *symbols);
void debug_info_free(struct debug_info *info);

/* Say which addresses will be asked for, so that a compressed section is inflated in one go. */
void debug_info_expect(struct debug_info *info, uint64_t address);
/* Fills the empty `location`, unless nothing is known. Fastest for ascending addresses. */
void debug_info_locate(struct debug_info *info, uint64_t address, struct location *location);
/* For reading more than names. False past the last unit; a damaged one is NULL. */
bool debug_info_unit(struct debug_info *info, size_t index, struct dwarf_unit **unit);
struct dwarf_ref debug_info_function(struct debug_info *info, uint64_t address);
/* The 16 bytes of the checksum of a file that a location named, or NULL. */
const uint8_t *debug_info_md5(const struct debug_info *info, const char *path);
/* What was found missing or damaged so far, for the caller to free, or NULL. */
char *debug_info_problem(const struct debug_info *info);
