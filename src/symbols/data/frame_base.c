#include "symbols/data/frame_base.h"

#include "unwind/cfi.h"

struct frame_base frame_base_at(const struct elf_file *binary, uint64_t address) {
    struct frame_base frame = {.base = -1};
    struct image *image;
    struct error *error = image_open(binary->bytes, &image);
    if (error) {
        error_free(error);
        return frame;
    }
    struct fde fde;
    struct cfi_row row;
    if (fde_find(image, address, &fde) &&
        cfi_find_row(image_arch(image), &fde, address, &row, &(uint64_t){0}) &&
        row.cfa.kind == COLUMN_IN_REGISTER)
        frame = (struct frame_base){.base = row.cfa.value, .offset = row.cfa_offset};
    image_close(image);
    return frame;
}
