/* One recorded module, opened: the binary and the debug files that match it, and what they say.
 * An address is one that the module's own symbols use; an offset is what a frame holds.
 * Use a handle from one thread at a time. */
#pragma once

#include "symbols/dwarf/code_range.h"
#include "symbols/resolve.h"

struct module_symbols;
struct debug_server;

/* Never fails: with no matching file, every answer is empty. The arguments must outlive the
 * handle. `server` may be NULL. */
__attribute__((returns_nonnull)) struct module_symbols *
module_symbols_open(const struct recorded_module *module, const struct resolve_options *options,
                    struct debug_server *server);
void module_symbols_close(struct module_symbols *symbols);

const struct module_files *module_symbols_files(const struct module_symbols *symbols);
/* NULL if there is none. */
struct debug_info *module_symbols_debug_info(struct module_symbols *symbols);

/* False outside the module's segments. For the kernel, they allow for KASLR. */
bool module_symbols_address(const struct module_symbols *symbols, uint64_t offset,
                            uint64_t *address);
bool module_symbols_offset(const struct module_symbols *symbols, uint64_t address,
                           uint64_t *offset);

/* The whole ELF file. Empty if only a debug file was found, or nothing. */
struct span module_symbols_binary(const struct module_symbols *symbols);
/* The binary's bytes for `range`, or an empty span unless it holds them all. */
struct span module_symbols_code(const struct module_symbols *symbols, struct code_range range);
/* When the binary was last changed, in nanoseconds since 1970; 0 if not known. */
uint64_t module_symbols_binary_time(const struct module_symbols *symbols);

/* The demangled name of the function or PLT stub that holds `address`, with its start (`start` may
 * be NULL), or NULL. Valid as long as the handle. Reads no DWARF, so it is cheap. */
const char *module_symbols_name_at(struct module_symbols *symbols, uint64_t address,
                                   uint64_t *start);
/* Replaces `ranges` with the code of the function around `address`: the part with its entry first,
 * then its cold parts. Empty if nothing tells. */
void module_symbols_function_ranges(struct module_symbols *symbols, uint64_t address,
                                    code_range_vec *ranges);
/* What the bytes at `address` are, by ARM's mapping symbols or a function's Thumb bit. `*until` is
 * the address at which that may change. */
enum code_kind module_symbols_code_kind(struct module_symbols *symbols, uint64_t address,
                                        uint64_t *until);

struct wanted_offset {
    uint64_t offset;
    uint32_t into_function; /* as in a frame; 0 if not known */
};

typedef VEC(struct wanted_offset) wanted_vec;

/* Ascending. Of equal offsets, one that knows the start of its function comes first. */
static inline int wanted_offset_order(const void *a, const void *b) {
    const struct wanted_offset *first = a, *second = b;
    int order = COMPARE(first->offset, second->offset);
    return order ? order : COMPARE(second->into_function, first->into_function);
}

/* Adds the inline chain and line of each offset that `names` lacks, and keeps `names->offsets`
 * ascending. `wanted` must be ascending. Pass many at once. */
void module_symbols_add_names(struct module_symbols *symbols, const struct wanted_offset *wanted,
                              size_t count, struct names *names);
/* DWARF 5's checksum of a source file, by the path that module_symbols_add_names gave it. */
bool module_symbols_source_md5(const struct module_symbols *symbols, const char *path,
                               uint8_t md5[16]);

/* Sets the level, origin and problem of `names`. Call it last: damage shows only when read. */
void module_symbols_describe(const struct module_symbols *symbols, struct names *names);
