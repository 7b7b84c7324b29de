/* The names and lines of Java methods. */
#pragma once

#include "runtimes/hotspot/jvm.h"

/* For a frame that is at no bytecode of its method: it gets the method's first line. */
#define NO_BYTECODE UINT64_MAX

struct line_start {
    uint32_t bytecode, line;
    uint64_t place; /* 0 until it is needed */
};

struct method {
    uint64_t bytecodes; /* their address */
    uint32_t size;      /* of the bytecodes; 0 for a native method */
    char *name, *file;
    VEC(struct line_start) lines; /* by bytecode; the first is for NO_BYTECODE */
    struct freshness freshness;
};

/* The Method at `address` at the time of the sample, or NULL if that is not known. It is valid
 * until the next call. */
struct method *methods_find(struct jvm *jvm, uint64_t address);
void methods_forget(struct jvm *jvm);

struct frame method_frame(struct jvm *jvm, struct method *method, uint64_t bytecode);

/* A number in the compressed form of line tables and scopes. */
uint32_t cursor_unsigned5(struct cursor *in, const struct layout *layout);
