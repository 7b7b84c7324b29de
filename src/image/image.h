/* The little of an ELF or PE file that recording needs: identity, segments and unwind tables.
 * The bytes are untrusted. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

enum identity_kind {
    IDENTITY_NONE,
    IDENTITY_BUILD_ID,
    IDENTITY_HASH, /* 8 bytes for the loaded content, which survives strip, then 8 for the file */
};

struct identity {
    enum identity_kind kind;
    uint8_t size;
    uint8_t bytes[64];
};

/* False if either is IDENTITY_NONE. */
bool identity_equal(const struct identity *a, const struct identity *b);
/* Also true for a stripped and an unstripped copy of a file that has no build ID. */
bool identity_same_code(const struct identity *a, const struct identity *b);

/* A loadable segment. */
struct segment {
    uint64_t offset, address, size; /* the size in the file */
    bool executable;
};

typedef VEC(struct segment) segment_vec;

/* Between offsets in the file and the addresses that its symbols use. False outside all segments.
 */
bool segments_address(const segment_vec *segments, uint64_t offset, uint64_t *address);
bool segments_offset(const segment_vec *segments, uint64_t address, uint64_t *offset);

/* Bytes, and the address that the first is loaded at. */
struct loaded_bytes {
    struct span bytes;
    uint64_t address;
};

struct image;

/* Reads the headers only. `bytes` must outlive the image. */
ERROR_RESULT struct error *image_open(struct span bytes, struct image **image);
/* For one piece of a JIT's code. `eh_frame` may be empty. Both must outlive the image. */
struct image *image_of_generated_code(const struct arch *arch, struct loaded_bytes code,
                                      struct loaded_bytes eh_frame);
void image_close(struct image *image);

const struct arch *image_arch(const struct image *image);
const segment_vec *image_segments(const struct image *image);
/* The address after all that it loads, with the zeroed data that the file leaves out. */
uint64_t image_memory_end(const struct image *image);
/* Cheap: IDENTITY_NONE if the file has no build ID. */
struct identity image_build_id(const struct image *image);
/* The build ID, or else a hash, which reads the whole file. */
struct identity image_identity(const struct image *image);
/* Likewise, and calls `done` for the pieces of a large file as they have been read. */
typedef void span_reader(struct span piece);
struct identity image_identity_in_pieces(const struct image *image, span_reader *done);
/* The addresses of the function around `address`, if the unwind tables tell. */
bool image_function_range(struct image *image, uint64_t address, uint64_t *start, uint64_t *end);

/* Does what unwinding would do on first use, so that several threads can then unwind through it. */
void image_prepare(struct image *image);

/* Tables from elsewhere, to be given before the image is first unwound through. Both borrow. */
/* Takes the unwind tables that `image` lacks from an unstripped copy or a separate debug file. */
void image_borrow_tables(struct image *image, const struct image *donor);
/* The content of .debug_frame, for a caller that can decompress it. */
void image_set_debug_frame(struct image *image, struct span debug_frame);
