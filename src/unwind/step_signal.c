/* Steps over the frame that the kernel builds for a signal handler. */
#include "unwind/walker.h"

/* The DWARF numbers of the words in `struct sigcontext`. On ARM they are in order. */
static const uint8_t x86_64_order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};

bool step_by_signal_frame(struct walker *walker, int32_t offset) {
    const struct arch *arch = walker->arch;
    if (walker->sp_is_lower_bound)
        return walker_stop(walker, STACK_NO_TABLES);
    uint64_t address = walker->sp + (uint64_t)offset;
    for (unsigned i = 0; i <= arch->pc; i++, address += arch->word_size) {
        unsigned number = arch->id == ARCH_X86_64 ? x86_64_order[i] : i;
        if (!walker_read(walker, address, &walker->registers[number]))
            return false;
    }
    walker->known = (UINT64_C(2) << arch->pc) - 1;
    walker->trail_length = 0;
    walker_resume(walker, walker->registers[arch->pc], walker->registers[arch->sp]);
    return true;
}
