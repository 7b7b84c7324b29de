/* The ELF reader, and the lookup of functions in whatever it finds. */
#include "image/image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct image *image;
    struct error *err = image_open((struct span){data, size}, &image);
    if (err) {
        error_free(err);
        return 0;
    }
    struct identity identity = image_identity(image);
    if (!identity_equal(&identity, &identity))
        abort();
    vec_for_each (segment, image_segments(image)) {
        uint64_t address = segment->address + segment->size / 2, start, end;
        if (image_function_range(image, address, &start, &end) &&
            (address < start || address >= end))
            abort();
    }
    image_close(image);
    return 0;
}
