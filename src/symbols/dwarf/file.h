/* The units of one file's DWARF, each read when it is first asked for. The bytes are untrusted.
 *
 * We read DWARF ourselves because libdw 0.188 inflates every debug section when it opens a file,
 * reads neither zstd sections nor .dwp files, hides DWARF 5's source checksums, and opens the paths
 * that a binary names without checking what they are. tools/compare_names.py holds our answers
 * against llvm-symbolizer's. */
#pragma once

#include "base/arena.h"
#include "base/dict.h"
#include "symbols/dwarf/code_range.h"
#include "symbols/elf/elf_file.h"

enum dwarf_section {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_ARANGES,
    DEBUG_LOC,
    DEBUG_LOCLISTS,
    DEBUG_SECTIONS,
};

/* What the size of a value depends on. */
struct dwarf_format {
    uint8_t version, address_size, offset_size;
};

/* Where a unit's own part of each shared section begins. */
struct dwarf_bases {
    uint64_t abbrev, str_offsets, addr, rnglists, ranges;
    uint64_t locations; /* of a split unit only */
};

struct dwarf_unit {
    struct dwarf_file *file;
    struct dwarf_format format;
    uint8_t type;
    uint64_t offset, root, end; /* in .debug_info: of its header, its first entry, and after it */
    struct span bytes;          /* .debug_info from its start to `end` */
    struct abbrev_table *abbrevs;
    struct dwarf_bases bases;
    uint64_t base_address;
    unsigned language;
    const char *folder; /* where it was compiled, or NULL */
    bool has_lines;
    uint64_t lines_offset;

    /* With split DWARF, the binary has a skeleton and another file has the rest. */
    const char *split_name;
    uint64_t split_id;
    struct dwarf_unit *skeleton, *split;
    bool split_sought;

    struct line_table *lines;
    struct unit_index *index;
};

struct unit_start {
    uint64_t offset;
};

struct dwarf_file {
    const struct elf_file *elf;
    struct section *sections[DEBUG_SECTIONS];
    struct section empty;
    struct dwarf_file *supplement; /* what dwz moved out, or NULL */
    uint32_t number;               /* among the files of its module */
    bool damaged;
    bool lacks_supplement; /* something in it was needed */
    /* Units and entries can share tables, so the file's size alone does not bound the work. */
    uint64_t abbrev_bytes_read, range_bytes_read;
    VEC(struct unit_start) starts; /* of the units up to `scanned` */
    uint64_t scanned;
    struct map units;                  /* by offset */
    DICT(struct abbrev_table) abbrevs; /* by offset and format */
    struct arena arena;
};

/* `suffix` ends the sections' names: "" or ".dwo". `elf` must outlive the result. */
struct dwarf_file *dwarf_file_new(const struct elf_file *elf, const char *suffix, uint32_t number);
/* The units' lines and indexes must have been freed. */
void dwarf_file_free(struct dwarf_file *file);

/* Reads the length that begins a unit or a table, and tells the size of offsets within it. */
uint64_t dwarf_read_length(struct cursor *in, uint8_t *offset_size);
/* The content of the unit or table at `offset`, after its length, and where the next begins. */
struct cursor dwarf_contribution(struct section *section, uint64_t offset, uint8_t *offset_size,
                                 uint64_t *end);

/* NULL if it is damaged. `bases` is NULL except in a package of split units. */
struct dwarf_unit *dwarf_unit_at(struct dwarf_file *file, uint64_t offset,
                                 const struct dwarf_bases *bases);
/* The unit that holds the entry at `offset`, or NULL. */
struct dwarf_unit *dwarf_unit_around(struct dwarf_file *file, uint64_t offset);
/* Where the `index`th unit begins; false if there are fewer. */
bool dwarf_unit_start(struct dwarf_file *file, size_t index, uint64_t *offset);
/* The unit that `skeleton` stands for, from a .dwo or .dwp file, or NULL. */
struct dwarf_unit *dwarf_split_unit(struct dwarf_file *file, struct dwarf_unit *skeleton);
