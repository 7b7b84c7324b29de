#include "analysis/caveats/cut_advice.h"

#include "base/buffer.h"
#include "recording/raw_stack.h"

static const struct profile_module *worst_module(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    AUTO_FREE uint32_t *outermost = memory_new(profile->stacks.len, sizeof *outermost);
    for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        outermost[stack] = stack_is_root(parent) ? stack : outermost[parent];
    }
    AUTO_FREE uint64_t *cuts = memory_new(profile->modules.len, sizeof *cuts);
    uint32_t worst = 0;
    vec_for_each (each, &selection->stacks) {
        uint32_t stack = outermost[each->stack], module = profile_leaf(profile, stack)->module;
        if (stack_end_wants_tables(profile->stacks.items[stack].parent))
            cuts[module] += each->amount.samples;
        worst = cuts[module] > cuts[worst] ? module : worst;
    }
    return &profile->modules.items[worst];
}

char *cut_advice(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    const struct profile_module *module = worst_module(selection);
    if (module->recorded->info.kind == MODULE_ANONYMOUS)
        return string_copy("most end in generated code, so have the JIT keep frame pointers");
    const struct input *input = &profile->inputs.items[module->input];
    struct buffer hint = {0};
    if (input->recording->run.origin == ORIGIN_PERF) {
        buffer_add_text(&hint, "scorch resolve PERF_DATA -o OUT");
    } else if (input->recording->raw_stack_chunks.len) {
        buffer_add_text(&hint, "scorch resolve");
        input_add_word(input, &hint);
    } else {
        buffer_add_text(&hint, "record with --keep-stacks, then scorch resolve");
    }
    buffer_printf(&hint,
                  " --symbols DIR, where DIR has an unstripped %s; or build that with "
                  "-fasynchronous-unwind-tables (assembly needs .cfi directives)",
                  profile_string(profile, module->name));
    return buffer_take_string(&hint);
}

const char *cut_advice_for_perf(const struct selection *selection, const struct amount *ends) {
    if (selection->profile->inputs.items[0].recording->run.origin != ORIGIN_PERF)
        return NULL;
    if (ends[STACK_NOT_ASKED].samples || ends[STACK_FRAME_POINTERS].samples)
        return "perf record --call-graph dwarf, or scorch record";
    return ends[STACK_TOO_DEEP].samples ? "perf record --call-graph dwarf,65528, or scorch record"
                                        : NULL;
}
