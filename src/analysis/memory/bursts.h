/* What the bursts tell of a sampled instruction: its pattern, and the object that it was in.
 *
 * A load that overwrites its own address, as `p = p->next` does, gets its object only from them:
 * if nearly all hits were in one object, and the bursts before and after the sample agree. */
#pragma once

#include "analysis/memory/access_pattern.h"
#include "analysis/memory/data_objects.h"

/* One instruction in one process. */
struct burst_site {
    uint64_t process, module, offset;
};

struct burst_finding {
    struct burst_site site;
    uint64_t time;
    const struct touch *typical; /* a hit in the object that nearly all were in, or NULL */
    struct pattern pattern;
};

typedef VEC(struct burst_finding) burst_finding_vec;

burst_finding_vec bursts_study(const struct data_objects *data);
/* For a touch that has a sample: what the bursts on its instruction just before and after it agree
 * on. The rest is NULL or unknown. */
struct burst_finding bursts_around(const burst_finding_vec *findings,
                                   const struct data_objects *data, const struct touch *touch);
