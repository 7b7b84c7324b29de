/* A module is one body of code. A frame is a place in a module. */
#pragma once

#include "image/image.h"

/* These numbers are stored in recordings. */
enum module_kind {
    MODULE_FILE = 0,      /* offsets count from the start of the file */
    MODULE_VDSO = 1,      /* likewise, in the image that the kernel maps */
    MODULE_KERNEL = 2,    /* offsets are addresses */
    MODULE_ANONYMOUS = 3, /* one process's code outside files, as from a JIT */
    MODULE_UNKNOWN = 4,   /* no known mapping; offsets are addresses */
    MODULE_SYNTHETIC = 5, /* frames that are no code, such as the cause of a wait */
    MODULE_INTERPRETED =
        6, /* an interpreter's functions; offsets are serial numbers of their lines */
    MODULE_LAST_KIND = MODULE_INTERPRETED,
};

static inline bool module_kind_has_file(enum module_kind kind) {
    return kind == MODULE_FILE || kind == MODULE_VDSO || kind == MODULE_KERNEL;
}

struct module {
    uint32_t id; /* unique for as long as a rule cache lives */
    enum module_kind kind;
    struct image *image; /* NULL where there is no readable ELF file */
};
