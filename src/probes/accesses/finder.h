/* Turns samples, and what is emulated from them, into memory accesses.
 *
 * A timer's interrupt lands just after the instruction that held the processor up, so that one is
 * decoded, and its address is worked out from the sampled registers. There is none if it overwrote
 * such a register, at a jump target that may follow an access, or in code without unwind tables.
 * Targets of indirect jumps are not recognised. */
#pragma once

#include "base/dict.h"
#include "probes/accesses/emulation.h"
#include "probes/accesses/site.h"
#include "track/tracker.h"

/* An instruction that was sampled. It lasts as long as its finder. */
struct known_site {
    struct access_site site;
    /* For whoever chooses the instructions for bursts; 0 at first. */
    uint32_t unwatched, bursts;
    bool lacks_address;
};

/* Start with the first three. */
struct access_finder {
    struct tracker *tracker;
    site_decoder *decode;          /* without it, only measured addresses are taken */
    const struct heap *heap;       /* or NULL */
    DICT(struct known_site) sites; /* by module, precision and address */
    /* Those of `sites` that have an operand, by the module and address of that instruction. */
    DICT(struct known_site *) by_instruction;
    struct decoder_memory decoder_memory;
    DICT(uint64_t) confirmed; /* when a burst last saw a thread's instruction use an address */
};

struct found_access {
    struct access access;
    struct known_site *known; /* NULL unless its operand is known */
    uint64_t instruction;     /* its address in the process */
};

/* For a sample of an event with these flags. False if it stands for no access. */
bool access_of_sample(struct access_finder *finder, const struct perf_sample *sample,
                      uint64_t event_flags, struct found_access *found);
/* The next three are for a look-ahead from `sample`. This is false outside all code. */
bool access_of_emulated(struct access_finder *finder, const struct perf_sample *sample,
                        const struct emulated_access *emulated, struct access *access);
/* NULL unless some sample stood for the instruction at that address. */
struct known_site *access_sampled_site(struct access_finder *finder,
                                       const struct perf_sample *sample, uint64_t instruction);
/* A bypassed instruction counts only with an address that was so confirmed. */
void access_confirm(struct access_finder *finder, const struct perf_sample *sample,
                    uint64_t instruction, uint64_t address);
void access_finder_free(struct access_finder *finder);
