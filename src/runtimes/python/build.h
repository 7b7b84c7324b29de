/* What the file of an interpreter tells: its version, and where some of its functions are. It needs
 * only the exported symbols and the unwind tables, since distributions strip the rest. */
#pragma once

#include "image/image.h"
#include "runtimes/python/layout.h"

enum native_role {
    NATIVE_OTHER,
    NATIVE_EVALUATOR, /* runs Python's frames */
    NATIVE_COLLECTOR, /* collects garbage */
    NATIVE_COMPILER,  /* turns source into code objects */
    NATIVE_FINALIZER, /* runs the exit handlers and frees the modules */
};

struct native_function {
    uint64_t start, end;
    enum native_role role;
};

/* Addresses are as in the file. */
struct python_build {
    char *obstacle; /* why its frames cannot be read, in a sentence; or NULL */
    struct python_layout layout;
    uint64_t runtime; /* of _PyRuntime */
    VEC(struct native_function) functions;
};

bool python_build_is_in(const struct image *image);
struct python_build *python_build_study(struct image *image);
void python_build_free(struct python_build *build);
enum native_role python_build_role(const struct python_build *build, uint64_t address);
