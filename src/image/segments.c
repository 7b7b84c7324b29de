#include "image/layout.h"

bool segments_address(const segment_vec *segments, uint64_t offset, uint64_t *address) {
    vec_for_each (segment, segments) {
        if (offset - segment->offset < segment->size) {
            *address = segment->address + (offset - segment->offset);
            return true;
        }
    }
    return false;
}

static const struct segment *segment_at(const segment_vec *segments, uint64_t address) {
    vec_for_each (segment, segments)
        if (address - segment->address < segment->size)
            return segment;
    return NULL;
}

bool segments_offset(const segment_vec *segments, uint64_t address, uint64_t *offset) {
    const struct segment *segment = segment_at(segments, address);
    if (segment)
        *offset = segment->offset + (address - segment->address);
    return segment != NULL;
}

static struct span rest_of(const struct image *image, const struct segment *segment,
                           uint64_t address) {
    uint64_t into = address - segment->address, size = segment->size - into;
    struct cursor in = cursor_at(image->bytes, segment->offset + into);
    return cursor_take(&in, size < in.left ? size : in.left);
}

struct span image_bytes_at(const struct image *image, uint64_t address) {
    const struct segment *segment = segment_at(&image->segments, address);
    return segment ? rest_of(image, segment, address) : (struct span){0};
}

struct span image_code_at(const struct image *image, uint64_t address) {
    const struct segment *segment = segment_at(&image->segments, address);
    return segment && segment->executable ? rest_of(image, segment, address) : (struct span){0};
}

struct span image_code_around(const struct image *image, uint64_t address, size_t *before) {
    *before = 0;
    vec_for_each (segment, &image->segments) {
        struct span code = rest_of(image, segment, segment->address);
        if (segment->executable && address - segment->address <= code.size) {
            *before = (size_t)(address - segment->address);
            return code;
        }
    }
    return (struct span){0};
}
