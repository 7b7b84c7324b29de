#include "track/kernel/kernel_code.h"

static struct tracked_module *add_module(struct modules *modules, struct identity build_id) {
    struct tracked_module *module = modules_add(modules, MODULE_KERNEL, "[kernel]");
    module->build_id = build_id;
    return module;
}

struct kernel_code kernel_code_make(struct modules *modules, struct identity build_id) {
    struct kernel_code kernel = {.module = add_module(modules, build_id),
                                 .symbols = kernel_symbols_new(modules->writer)};
    modules->kernel_table = kernel_symbols_mapping(kernel.symbols);
    return kernel;
}

void kernel_code_renew(struct kernel_code *kernel, struct modules *modules) {
    kernel->module = add_module(modules, kernel->module->build_id);
}
