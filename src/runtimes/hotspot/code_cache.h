/* The pieces of generated code, which HotSpot calls blobs, and the methods that they stand for. */
#pragma once

#include "base/buffer.h"
#include "runtimes/hotspot/jvm.h"

enum blob_kind {
    BLOB_STUB,
    BLOB_ADAPTER,   /* a stub between the conventions of interpreted and of compiled code */
    BLOB_REBUILDER, /* a stub that takes its caller's frame down, or goes on elsewhere */
    BLOB_THAWER,    /* the stubs that bring a virtual thread's frames back from the heap */
    BLOB_INTERPRETER,
    BLOB_METHOD, /* a compiled method, or the wrapper of a native one: an nmethod */
};

/* A place in compiled code for which the compiler wrote down the methods and bytecodes. */
struct scope_point {
    uint32_t offset; /* in the code; for a call, that of its return address */
    uint32_t scope;  /* in `scopes`, of the innermost method; 0 for none */
    uint32_t frames; /* in `frames`; 0 until they are needed */
};

struct blob {
    enum blob_kind kind;
    uint64_t start, end;
    uint64_t code_start;
    struct buffer code;
    uint64_t frame_size; /* in bytes, with the return address; or 0 */
    struct freshness freshness;
    struct frame stub_frame;
    /* What frames.c has found out about addresses in it. In the interpreter, that a method has its
     * frame there; in a compiled method, the point that stands for the address. */
    struct map studied;

    /* The rest is for BLOB_METHOD. */
    uint64_t method, compile_id;
    uint64_t stubs_start; /* its code ends with stubs for calls, and with handlers */
    /* A frame that is to be deoptimised returns to one of these, and keeps its true return address
     * at `original_pc_offset` from its stack pointer. */
    uint64_t deopt_handlers[2], original_pc_offset;
    VEC(struct scope_point) points; /* by offset */
    struct scope_point whole;       /* for the method itself, at no bytecode */
    struct buffer scopes, metadata;
    u32_vec frames; /* for each point that was needed: a count, and that many places */
};

/* False if the JVM has not got so far. */
bool code_cache_open(struct jvm *jvm);
static inline bool code_cache_holds(const struct jvm *jvm, uint64_t address) {
    return address >= jvm->code_start && address < jvm->code_end;
}

/* What had the code at `address` at the time of the sample, or NULL if that is not known. It is
 * valid until code_cache_tidy. */
struct blob *code_cache_find(struct jvm *jvm, uint64_t address);
void code_cache_tidy(struct jvm *jvm);
void code_cache_forget(struct jvm *jvm);

/* Each is NULL if there is none. A point describes the instructions that lead up to it. */
struct scope_point *blob_point_at(const struct blob *blob, uint64_t address);
struct scope_point *blob_point_after(const struct blob *blob, uint64_t address);

/* The places of the methods at a point, innermost first, as offsets in the runtime's module. They
 * are valid until the next call. 0 if a method could not be read. */
size_t blob_places(struct jvm *jvm, struct blob *blob, struct scope_point *point,
                   const uint32_t **places);
