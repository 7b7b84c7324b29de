/* The slow step, for rows that a compact rule cannot hold. */
#include "unwind/cfi.h"
#include "unwind/red_zone.h"

struct step {
    struct walker *walker;
    const struct image *image;
    struct fde fde;
    struct cfi_row row;
    uint64_t cfa;
};

static bool find_cfa(struct step *step) {
    struct column cfa = step->row.cfa;
    if (cfa.kind == COLUMN_IS_EXPRESSION) {
        struct span code = cfi_expression(&step->fde, cfa);
        return expression_evaluate(step->walker, code, NULL, &step->cfa) ||
               red_zone_find_cfa(step->walker, step->image, step->fde.start, code, &step->cfa);
    }
    if (!walker_register(step->walker, (uint64_t)cfa.value, &step->cfa))
        return false;
    step->cfa = (step->cfa + (uint64_t)step->row.cfa_offset) & step->walker->word_mask;
    return true;
}

/* Tables go on naming a slot after the epilogue has popped it. In a realigned frame gcc finds the
 * slots through the frame pointer, so once that is popped too they seem to be outside the frame. */
static bool was_popped(const struct step *step, unsigned number, uint64_t slot) {
    struct column column = step->row.columns[number];
    if (step->walker->arrival != ARRIVAL_INTERRUPT || step->fde.signal_frame ||
        number == step->walker->arch->pc || column.in_red_zone)
        return false;
    return slot < step->walker->sp || (column.kind == COLUMN_AT_EXPRESSION && slot >= step->cfa);
}

/* In a frame of SVE, gcc 12 gives a slot as an offset from sp, and says nothing when sp moves on.
 * The slot's distance from the CFA is what stays. */
static bool follow_sp(const struct step *step, struct column column, uint64_t *slot) {
    const uint8_t op_breg_sp = 0x8f;
    struct column earlier = step->row.cfa_at_save;
    if (step->walker->arch->id != ARCH_AARCH64 || step->fde.signal_frame ||
        earlier.kind != COLUMN_IS_EXPRESSION)
        return true;
    struct cursor code = cursor_of(cfi_expression(&step->fde, column));
    uint64_t stale_cfa;
    if (cursor_u8(&code) != op_breg_sp)
        return true;
    if (!expression_evaluate(step->walker, cfi_expression(&step->fde, earlier), NULL, &stale_cfa))
        return false;
    *slot += step->cfa - stale_cfa;
    return true;
}

static bool recover(struct step *step, unsigned number, uint64_t *value) {
    struct walker *walker = step->walker;
    struct column column = step->row.columns[number];
    uint64_t result = (step->cfa + (uint64_t)column.value) & walker->word_mask;
    if (column.kind == COLUMN_UNDEFINED)
        return walker_stop(walker, STACK_BAD_TABLES);
    if (column.kind == COLUMN_SAME)
        return walker_register(walker, number, value);
    if (column.kind == COLUMN_IN_REGISTER)
        return walker_register(walker, (uint64_t)column.value, value);
    if ((column.kind == COLUMN_AT_EXPRESSION || column.kind == COLUMN_IS_EXPRESSION) &&
        !expression_evaluate(walker, cfi_expression(&step->fde, column), &step->cfa, &result))
        return false;
    if (column.kind == COLUMN_AT_EXPRESSION && !follow_sp(step, column, &result))
        return false;
    if (column.kind == COLUMN_IS_OFFSET || column.kind == COLUMN_IS_EXPRESSION) {
        *value = result;
        return true;
    }
    return was_popped(step, number, result) ? walker_register(walker, number, value)
                                            : walker_read(walker, result, value);
}

static void recover_all(struct step *step) {
    uint64_t registers[ARCH_MAX_REGISTERS] = {0}, known = 0;
    for (unsigned number = 0; number < step->walker->arch->pc; number++)
        if (recover(step, number, &registers[number]))
            known |= UINT64_C(1) << number;
    memcpy(step->walker->registers, registers, sizeof registers);
    step->walker->known = known;
}

bool step_by_dwarf(struct walker *walker, struct image *image, uint64_t offset) {
    const struct arch *arch = walker->arch;
    struct step step = {.walker = walker, .image = image};
    uint64_t address, pc;
    if (!segments_address(&image->segments, offset, &address) ||
        !fde_find(image, address, &step.fde) ||
        !cfi_find_row(arch, &step.fde, address, &step.row, &walker->work))
        return walker_stop(walker, STACK_BAD_TABLES);
    if (walker->sp_is_lower_bound)
        return walker_stop(walker, STACK_NO_TABLES);
    walker_settle(walker);

    unsigned return_column = (unsigned)step.fde.return_register;
    bool interrupted = walker->arrival == ARRIVAL_INTERRUPT;
    if (step.row.columns[return_column].kind == COLUMN_SAME &&
        (return_column == arch->pc || (return_column == arch->ra && !interrupted)))
        return walker_stop(walker, STACK_BAD_TABLES);
    if (!find_cfa(&step) || !recover(&step, return_column, &pc))
        return false;
    uint64_t sp = step.cfa;
    if (step.row.columns[arch->sp].kind != COLUMN_SAME && !recover(&step, arch->sp, &sp))
        return false;
    if (!step.fde.signal_frame && (sp < walker->sp || (sp == walker->sp && !interrupted)))
        return walker_stop(walker, sp < walker->stack_address ? STACK_ELSEWHERE : STACK_BAD_TABLES);

    recover_all(&step);
    if (step.fde.signal_frame)
        walker_resume(walker, pc, sp);
    else
        walker_return(walker, pc, sp);
    return true;
}
