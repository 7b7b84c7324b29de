/* Turns samples and breakpoint hits into memory accesses. */
#pragma once

#include "base/dict.h"
#include "probes/accesses/site.h"
#include "track/tracker.h"

/* An instruction that was sampled. It lasts as long as its finder. */
struct known_site {
    struct access_site site;
    uint32_t unwatched, bursts; /* for whoever chooses what to watch; 0 at first */
};

/* Start with the first three. */
struct access_finder {
    struct tracker *tracker;
    site_decoder *decode;          /* without it, only measured addresses are taken */
    const struct heap *heap;       /* or NULL */
    DICT(struct known_site) sites; /* by module, precision and address */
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
/* For a sample that was taken just before `site` ran. */
bool access_of_hit(struct access_finder *finder, const struct perf_sample *hit,
                   const struct access_site *site, struct access *access);
/* For a hit of a whole burst. A bypassed instruction counts only with an address so confirmed. */
void access_confirm(struct access_finder *finder, const struct perf_sample *hit, uint64_t address);
void access_finder_free(struct access_finder *finder);
