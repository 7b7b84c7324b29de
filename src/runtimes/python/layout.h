/* Where one version of 64-bit CPython keeps what Scorch reads, as offsets in its structures. They
 * are the same on x86-64 and AArch64, and in all releases of a minor version. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What no version has moved. */
enum {
    PYTHON_THREAD_NEXT = 8,
    PYTHON_THREAD_INTERPRETER = 16,
    PYTHON_GIL_LAST_HOLDER = 8,
    PYTHON_GIL_SIZE = 224, /* with AArch64's mutexes, which are the larger */
    PYTHON_CODE_HEADER_SIZE = 160,
};

/* An offset of 0 also stands for a field that the version lacks; `minor` tells which those are. */
struct python_layout {
    uint16_t minor;
    uint16_t longer_head; /* by which each object's is longer in a free-threaded build */
    struct {
        uint16_t interpreters;
        uint16_t gil; /* up to 3.11 */
    } runtime;
    struct {
        uint16_t next, threads, is_collecting;
        uint16_t gil; /* a pointer, from 3.12 */
    } interpreter;
    struct {
        uint16_t id, pthread;
        uint16_t native_id; /* from 3.11 */
        uint16_t frame;     /* in 3.11 and 3.12 it points to a cframe */
    } thread;
    /* In 3.11 and 3.12, each call of the evaluator has one on the C stack. */
    struct {
        uint16_t frame, previous;
    } cframe;
    struct {
        uint16_t previous, code, locals;
        uint16_t instruction; /* an index up to 3.10, and then a pointer */
        uint16_t owner;       /* tells an entry frame, from 3.12 */
        uint16_t copy;        /* its index in `code.copies` */
    } frame;
    struct {
        uint16_t name; /* with its class, from 3.11 */
        uint16_t file, first_line, lines;
        uint16_t bytecode; /* from 3.11 */
        uint16_t version;  /* a serial number, from 3.12 */
        uint16_t copies;   /* of the bytecode, one for each thread, in a free-threaded 3.14 */
    } code;
    struct {
        uint16_t code, qualified_name; /* needed only up to 3.10 */
    } function;
    uint16_t shared_keys;              /* in a class */
    uint16_t ascii_text, compact_text; /* in a string */
};

/* What an interpreter's exported symbols tell of its version and build. */
struct python_signs {
    uint32_t stated_version;   /* Py_Version, from 3.11; or 0 */
    bool has_3_9, has_3_10;    /* PyFrame_GetBack and PyIter_Send, which were new in those */
    bool forgets_references;   /* _Py_ForgetReference */
    const uint64_t *published; /* _PyRuntime, of which up to PUBLISHED_WORDS are read */
};

/* As in PY_VERSION_HEX, or 0 before 3.9. */
uint32_t python_version(const struct python_signs *signs);
/* False for a version or build that is not known. */
bool python_layout_find(const struct python_signs *signs, struct python_layout *layout);

enum {
    PYTHON_OLDEST_MINOR = 9,
    PYTHON_NEWEST_MINOR = 15,
    PYTHON_NEWEST_FREE_THREADED = 14,
    PUBLISHED_WORDS = 96,
    PUBLISHED_IS_FREE_THREADED = 2,
};

static inline uint32_t python_minor(uint32_t version) {
    return version >> 16 & 0xff;
}

/* A pointer in a frame may carry a tag in its lowest bits. */
static inline uint64_t python_untagged(uint64_t reference) {
    return reference & ~UINT64_C(3);
}
