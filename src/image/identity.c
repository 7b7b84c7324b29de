#include "base/map.h"
#include "image/layout.h"

#include <elf.h>

enum {
    HASH_SIZE = 8,
    HASHED_PIECE = 512 << 10,
    /* Go's own IDs are longer. A short one was set by a build system, the same for every build. */
    GO_BUILD_ID_LEAST = 40,
};

bool identity_equal(const struct identity *a, const struct identity *b) {
    return a->kind != IDENTITY_NONE && a->kind == b->kind && a->size == b->size &&
           memcmp(a->bytes, b->bytes, a->size) == 0;
}

bool identity_same_code(const struct identity *a, const struct identity *b) {
    if (a->kind == IDENTITY_HASH && b->kind == IDENTITY_HASH)
        return memcmp(a->bytes, b->bytes, HASH_SIZE) == 0;
    return identity_equal(a, b);
}

static struct identity from_hashes(enum identity_kind kind, uint64_t first, uint64_t second) {
    struct identity identity = {.kind = kind, .size = 2 * HASH_SIZE};
    uint64_t hashes[] = {htole64(first), htole64(second)};
    memcpy(identity.bytes, hashes, sizeof hashes);
    return identity;
}

static struct identity from_long_id(struct span id) {
    return from_hashes(IDENTITY_BUILD_ID, hash_bytes(id.data, id.size, 1),
                       hash_bytes(id.data, id.size, 2));
}

struct identity image_build_id(const struct image *image) {
    struct identity identity = {0};
    struct span id = image->gnu_build_id;
    if (id.size > sizeof identity.bytes)
        return from_long_id(id);
    if (id.size) {
        identity.kind = IDENTITY_BUILD_ID;
        identity.size = (uint8_t)id.size;
        memcpy(identity.bytes, id.data, id.size);
    } else if (image->go_build_id.size >= GO_BUILD_ID_LEAST) {
        identity = from_long_id(image->go_build_id);
    }
    return identity;
}

static uint64_t hash_span(struct span bytes, uint64_t seed, span_reader *done) {
    uint64_t hash = hash_begin(bytes.size, seed);
    struct cursor rest = cursor_of(bytes);
    while (rest.left > HASHED_PIECE) {
        struct span piece = cursor_take(&rest, HASHED_PIECE);
        hash = hash_words(hash, piece.data, piece.size);
        if (done)
            done(piece);
    }
    return hash_end(hash, rest.at, rest.left);
}

/* Leaves out the file header, which strip changes. */
static uint64_t hash_loaded(const struct image *image, span_reader *done) {
    size_t header_size = image->arch->word_size == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    if (image_is_pe(image))
        header_size = (size_t)image->pe.headers_size;
    uint64_t hash = 0, hashed = 0;
    vec_for_each (segment, &image->segments) {
        uint64_t skipped = segment->offset == 0 ? header_size : 0;
        if (segment->size <= skipped || hashed > image->bytes.size)
            continue;
        struct span content = image_bytes_at(image, segment->address + skipped);
        if (content.size)
            hash = hash_span(content, hash ^ segment->address, done);
        hashed += content.size;
    }
    return hash;
}

struct identity image_identity(const struct image *image) {
    return image_identity_in_pieces(image, NULL);
}

struct identity image_identity_in_pieces(const struct image *image, span_reader *done) {
    struct identity identity = image_build_id(image);
    if (identity.kind != IDENTITY_NONE)
        return identity;
    return from_hashes(IDENTITY_HASH, hash_loaded(image, done), hash_span(image->bytes, 0, done));
}
