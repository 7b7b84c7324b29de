#include "track/origin.h"

#include "base/file.h"
#include "track/jit/jit_symbols.h"
#include "track/kernel/kernel_code.h"
#include "track/tracker/state.h"

#include <sys/prctl.h>
#include <sys/uio.h>

static struct tracked_module *find_module(struct origin *origin, struct modules *modules,
                                          enum module_kind kind, const struct map_event *event,
                                          uint32_t parent_pid) {
    return kind == MODULE_VDSO ? modules_open_vdso(modules, event)
                               : modules_open_file(modules, event, parent_pid);
}

static void refresh_thread(struct tracker *tracker, struct thread *thread, uint32_t tid) {
    if (thread->process->is_stale)
        tracker_adopt(tracker, thread->process->pid);
    else if (!thread->name[0] && thread->recorded_id == NOT_RECORDED && thread->process->name[0])
        tracker_adopt_thread(tracker, thread->process->pid, tid);
}

static size_t read_memory(uint32_t tid, uint64_t address, void *bytes, size_t size) {
    struct iovec here = {bytes, size}, there = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv((pid_t)tid, &here, 1, &there, 1, 0);
    return count > 0 ? (size_t)count : 0;
}

/* A JIT's frames got their names with their places. */
static void name_frame(struct origin *origin, struct kernel_code *kernel,
                       const struct tracked_module *module, uint64_t offset) {
    if (module->module.kind == MODULE_KERNEL)
        kernel_symbols_want(kernel->symbols, module->recorded_id, offset);
}

struct origin origin_live(void) {
    static const struct origin_operations operations = {
        .find_module = find_module,
        .refresh_thread = refresh_thread,
        .open_jit = jit_symbols_new,
        .read_memory = read_memory,
        .compare_code = moved_code_compare,
        .fill_holes = stack_holes_fill,
        .name_frame = name_frame,
    };
    /* The kernel gives SVE's length only with samples of hardware counters. Programs inherit it,
     * and hardly ever change it, so the recorder's own serves for all. */
    int vector_setting = prctl(PR_SVE_GET_VL, 0, 0, 0, 0);
    return (struct origin){
        .operations = &operations,
        .kernel_id = kernel_build_id(),
        .chain_limit =
            (size_t)file_read_number("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH),
        .vector_bytes = vector_setting < 0 ? 0 : (unsigned)vector_setting & PR_SVE_VL_LEN_MASK,
    };
}
