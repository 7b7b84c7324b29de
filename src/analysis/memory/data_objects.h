/* The data objects of a profile, and the one that each recorded access touched. */
#pragma once

#include "analysis/memory/allocation_sites.h"
#include "profile/selection.h"
#include "recording/data_labels.h"

#define NO_OBJECT UINT32_MAX

struct data_object {
    enum holder_kind kind;
    const char *name;
    uint64_t size;     /* of the variable, or of the largest block or mapping; 0 if not known */
    bool is_catch_all; /* it stands for whatever is there: a mapping, or data without a name */
    uint32_t site;     /* of a heap object */
};

/* An access, with the profile's numbers. */
struct touch {
    const struct access *access;
    const struct data_label *label;
    size_t sample; /* or NO_SAMPLE */
    uint32_t input, frame;
    uint32_t object; /* or NO_OBJECT */
};

struct data_objects {
    const struct profile *profile;
    VEC(struct data_object) objects;
    VEC(struct touch) touches;      /* input after input, in the order of its accesses */
    VEC(struct data_labels) labels; /* by input */
    VEC(size_t) first_touch;        /* by input */
    bool heap_not_followed;         /* in a process where that mattered */
    struct allocation_sites sites;
    DICT(uint32_t) by_key;
    struct arena arena;
};

void data_objects_make(const struct profile *profile, struct data_objects *data);
void data_objects_free(struct data_objects *data);

/* The flags among EVENT_ANY_ADDRESSES that some event of the profile has. */
uint64_t profile_address_flags(const struct profile *profile);
/* Whether the sample is of the library that follows the heap, whose data is not the program's. */
bool sample_is_scorchs_own(const struct profile *profile, size_t sample);
/* Likewise for a sample's access; or it is to the data of Scorch's libraries, as the loader's are.
 */
bool touch_is_scorchs_own(const struct data_objects *data, const struct touch *touch);

static inline const char *touch_string(const struct data_objects *data, const struct touch *touch,
                                       uint32_t string) {
    return interned(&data->labels.items[touch->input].strings, string);
}

/* The innermost line of the instruction, past code that was inlined from a standard library. */
uint32_t touch_place(const struct data_objects *data, const struct touch *touch, bool inlines);
