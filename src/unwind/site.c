#include "unwind/cfi.h"

void site_examine(struct image *image, uint64_t offset, enum arrival arrival, struct site *site,
                  uint64_t *work) {
    *site = (struct site){.rule = {.kind = RULE_NO_TABLES}, .kind = SITE_UNSEEN};
    uint64_t address;
    struct fde fde;
    struct cfi_row row;
    if (!segments_address(&image->segments, offset - (arrival != ARRIVAL_INTERRUPT), &address) ||
        !fde_find(image, address, &fde))
        return;
    site->into_function = (uint32_t)(address - fde.start + 1);
    site->rule = cfi_find_row(image->arch, &fde, address, &row, work)
                     ? cfi_rule(image->arch, &fde, &row)
                     : rule_end(STACK_BAD_TABLES);
}
