/* The code of one function with what it takes to annotate it: the content of a RECORD_CODE. */
#pragma once

#include "recording/names.h"

enum {
    CODE_SIZE_LIMIT = 4 << 20,
    CHECKSUM_SIZE = 16
};

/* These numbers are stored in recordings. */
enum mark_kind {
    MARK_NATIVE = 0, /* the architecture's main instruction set */
    MARK_THUMB = 1,
    MARK_DATA = 2,
};

/* What the bytes are from `address` to the next mark, as ARM's mapping symbols tell. */
struct code_mark {
    uint64_t address;
    enum mark_kind kind;
};

struct machine_code {
    uint64_t address; /* as the module's symbols count */
    struct span bytes;
    VEC(struct code_mark) marks; /* ascending, and within the bytes */
};

/* The name of something outside the function that an instruction calls or refers to. */
struct code_label {
    uint64_t address;
    uint32_t name;
};

/* The MD5 that the line table gives for a file. */
struct code_checksum {
    uint32_t file;
    uint8_t md5[CHECKSUM_SIZE];
};

/* Strings are numbers in `names->strings`. */
struct function_code {
    uint64_t module; /* its number in the file */
    uint64_t offset; /* of the first byte, as frames count */
    uint32_t name, arch;
    uint64_t built;    /* the binary's modification time in nanoseconds since 1970, or 0 */
    uint64_t owner;    /* the binary's user id */
    bool is_generated; /* by a JIT, whose process's start is `built`, and whose user is `owner` */
    bool is_from_disk; /* just read from a binary, and not what a recording says; never stored */
    struct machine_code machine;   /* owns its bytes */
    struct names *names;           /* each of its offsets holds until the next */
    VEC(struct code_label) labels; /* ascending */
    VEC(struct code_checksum) checksums;
};

/* The start of a record, which is cheap to read. */
struct code_extent {
    uint64_t module, offset, size;
};

void function_code_encode(const struct function_code *code, struct buffer *out);
/* Both fail if the bytes are not valid. */
bool function_code_extent(struct span record, struct code_extent *extent);
struct function_code *function_code_decode(struct span record);
void function_code_free(struct function_code *code);

/* The inline chain at an offset, or NULL. */
const struct named_offset *function_code_chain(const struct function_code *code, uint64_t offset);
/* "" if the address has no name. */
const char *function_code_label(const struct function_code *code, uint64_t address);
