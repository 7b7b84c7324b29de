/* The headers, exports and function table of a Windows program or DLL for x86-64 (PE32+), as Wine
 * runs them. The bytes are untrusted. Addresses include the base that the file prefers, as those of
 * its DWARF do, wherever it was loaded. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum {
    PE_SYMBOL_SIZE = 18,
    PE_SHORT_NAME_SIZE = 8,
};

struct pe_directory {
    uint64_t address, size;
};

/* Points into `bytes`, and owns nothing. */
struct pe_file {
    struct span bytes;
    uint64_t base, memory_size, headers_size;
    struct span section_table;
    size_t section_count;
    struct span symbols, strings; /* COFF's tables, which GNU's and LLVM's linkers leave in */
    struct pe_directory exports;
    struct span functions; /* the entries of .pdata, sorted by address */
};

struct pe_section {
    struct span name; /* without a terminator */
    uint64_t address;
    uint64_t offset, size; /* in the file, without padding; the file may end sooner */
    bool executable;
    bool discardable; /* the program does not need it, as with debug information */
};

struct pe_export {
    const char *name;
    uint64_t address;
};

/* One entry of .pdata: a function, or a part of one whose frame differs from that of the rest. */
struct pe_function {
    uint64_t start, end;
    uint64_t unwind_info;
};

/* What an entry's `unwind_info` points at. */
struct pe_unwind_info {
    struct span codes;      /* two bytes a slot; those of the prologue's last instruction first */
    uint8_t frame_register; /* in Windows' numbering */
    uint32_t frame_offset;  /* how far above sp the prologue set that register */
    bool is_chained;        /* the frame goes on as `parent` describes */
    struct pe_function parent;
};

enum {
    PE_CHAIN_LIMIT = 32 /* as in Windows */
};

static inline bool pe_has_magic(struct span bytes) {
    return bytes.size >= 2 && memcmp(bytes.data, "MZ", 2) == 0;
}

ERROR_RESULT struct error *pe_parse(struct span bytes, struct pe_file *pe);
/* `index` is below `section_count`. */
struct pe_section pe_section(const struct pe_file *pe, size_t index);
/* The string at an offset in `strings`; "" if there is none. */
const char *pe_string(const struct pe_file *pe, uint64_t offset);

/* Goes through the exports that have a name and are not forwarded to another DLL. `*position`
 * starts as 0. False after the last. */
bool pe_next_export(const struct pe_file *pe, size_t *position, struct pe_export *export);
/* The address of an export, or 0. */
uint64_t pe_find_export(const struct pe_file *pe, const char *name);

/* False where no entry holds the address, as in a function that needs no frame. */
bool pe_find_function(const struct pe_file *pe, uint64_t address, struct pe_function *function);
/* False if it is broken, or of an unknown version. */
bool pe_read_unwind_info(const struct pe_file *pe, const struct pe_function *function,
                         struct pe_unwind_info *info);
/* The entry that holds `address`, together with the adjacent parts of the same function. */
bool pe_function_range(const struct pe_file *pe, uint64_t address, uint64_t *start, uint64_t *end);
