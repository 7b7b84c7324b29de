/* The kernel as a module of the recording. When code that was sampled is unloaded, and other code
 * may get its addresses, a new module takes over; see kernel_symbols.h. */
#pragma once

#include "track/kernel/kernel_symbols.h"
#include "track/process/modules.h"

struct kernel_code {
    struct tracked_module *module;
    struct kernel_symbols *symbols;
};

struct kernel_code kernel_code_make(struct modules *modules, struct identity build_id);
void kernel_code_renew(struct kernel_code *kernel, struct modules *modules);
