/* Which memory an x86-64 instruction touches. The bytes are untrusted. */
#pragma once

#include "probes/accesses/site.h"

enum {
    ACCESS_FUNCTION_LIMIT = 256 << 10 /* in a larger function every access is unclear */
};

/* A site_decoder. Code of another architecture, or outside the unwind tables, is unclear. */
struct access_site x86_access_site(struct decoder_memory *memory, struct image *image, uint32_t id,
                                   uint64_t address, bool is_precise);
/* The same for the place `at` bytes into a whole function. */
struct access_site x86_access_in(struct span function, size_t at, bool is_precise);
