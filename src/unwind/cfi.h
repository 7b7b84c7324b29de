/* Runs DWARF call frame instructions to get the row for one address. */
#pragma once

#include "image/fde.h"
#include "unwind/rule.h"

enum column_kind {
    COLUMN_SAME,
    COLUMN_UNDEFINED,
    COLUMN_AT_OFFSET,
    COLUMN_IS_OFFSET,
    COLUMN_IN_REGISTER,
    COLUMN_AT_EXPRESSION,
    COLUMN_IS_EXPRESSION,
};

struct column {
    uint8_t kind;
    bool in_red_zone; /* it was saved below the stack pointer */
    int32_t value;    /* an offset from the CFA, a register, or for cfi_expression() */
};

struct cfi_row {
    struct column cfa; /* COLUMN_IN_REGISTER, plus `cfa_offset`, or COLUMN_IS_EXPRESSION */
    int32_t cfa_offset;
    struct column columns[ARCH_MAX_REGISTERS];
    struct column cfa_at_save; /* when an expression last said where a register is saved */
};

/* False if the instructions are broken or past the limits. */
bool cfi_find_row(const struct arch *arch, const struct fde *fde, uint64_t address,
                  struct cfi_row *row, uint64_t *work);

enum {
    CFI_REMEMBER_LIMIT = 16
};

struct cfi_scratch {
    struct cfi_row initial, remembered[CFI_REMEMBER_LIMIT];
};

/* Likewise, for a caller that has little stack. */
bool cfi_find_row_with(struct cfi_scratch *scratch, const struct arch *arch, const struct fde *fde,
                       uint64_t address, struct cfi_row *row, uint64_t *work);

struct span cfi_expression(const struct fde *fde, struct column column);
struct rule cfi_rule(const struct arch *arch, const struct fde *fde, const struct cfi_row *row);
