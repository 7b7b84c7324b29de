/* Names the kernel's frames of a perf.data, if the same kernel's symbols are to be had. */
#pragma once

#include "import/perf/file_origin.h"
#include "import/perf/scene.h"

/* A kernel module, or one function that the kernel generated. */
struct kernel_range {
    uint64_t start, size;
    const char *name;
    const char *owner;
    bool is_ambiguous; /* other code had some of its addresses at another time */
};

typedef VEC(struct kernel_range) kernel_range_vec;

/* `{0}` is ready for use. */
struct perf_kernel {
    const char *anchor; /* the symbol by which perf placed the kernel, or NULL */
    uint64_t anchor_address;
    struct identity build_id; /* if a mapping told it */
    kernel_range_vec modules, generated;
    struct arena arena;
};

void perf_kernel_map(struct perf_kernel *kernel, const struct map_event *event);
void perf_kernel_add_code(struct perf_kernel *kernel, const struct kernel_code_event *event);
/* Writes the symbols, and a note on what has none. */
void perf_kernel_write_names(struct perf_kernel *kernel, const struct perf_scene *scene,
                             const struct file_origin *origin, struct writer *writer);
void perf_kernel_free(struct perf_kernel *kernel);
