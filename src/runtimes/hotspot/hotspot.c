#include "runtimes/hotspot/hotspot.h"

#include "image/symbols.h"
#include "machine/system.h"
#include "runtimes/hotspot/chores.h"
#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/frames.h"
#include "unwind/walker.h"

#include <errno.h>

enum progress {
    JVM_NOT_SEEN_RUNNING,
    JVM_STARTING, /* its layout is known, but it has yet to set up its code */
    JVM_RUNNING,
    JVM_LEFT_ALONE,
};

struct hotspot {
    enum progress progress;
    struct jvm jvm;
    uint64_t clock_offset; /* of this process's clock from that of the samples */
    uint64_t next_attempt;
    bool has_noted_estimates;
};

static bool claims(const struct image *image, const char *path) {
    struct image_symbol symbol;
    return image_find_export(image, layout_export_names[0], &symbol);
}

static void *open_jvm(struct runtime *runtime, const struct runtime *parent) {
    struct hotspot *hotspot = memory_new(1, sizeof *hotspot);
    hotspot->jvm.runtime = runtime;
    hotspot->clock_offset = system_time_namespace_offset();
    return hotspot;
}

static void close_jvm(struct runtime *runtime) {
    struct hotspot *hotspot = runtime->state;
    jvm_free(&hotspot->jvm);
    free(hotspot);
}

static enum progress leave_alone(struct runtime *runtime, const char *why, const char *hint) {
    AUTO_FREE char *text = string_format("Java's methods are not shown: %s", why);
    runtime_note(runtime, text, hint);
    return JVM_LEFT_ALONE;
}

static enum progress read_layout(struct runtime *runtime, struct layout *layout) {
    if (image_arch(runtime->module->module.image)->id != ARCH_X86_64)
        return leave_alone(runtime, "Scorch reads them only on x86-64", "");
    uint64_t exports[LAYOUT_EXPORTS];
    for (size_t i = 0; i < LAYOUT_EXPORTS; i++)
        exports[i] = runtime_symbol(runtime, layout_export_names[i]);
    enum layout_result result = layout_read(runtime, exports, layout);
    if (result == LAYOUT_READ)
        return JVM_STARTING;
    if (result == LAYOUT_UNREADABLE && errno == EPERM)
        return leave_alone(runtime, "the JVM's memory may not be read",
                           "let Scorch start the program, or record with sudo");
    if (result == LAYOUT_UNREADABLE)
        return leave_alone(runtime, "a JVM was gone before its memory could be read", "");
    if (result == LAYOUT_NOT_UNDERSTOOD)
        return leave_alone(runtime, "this JVM's structures are not those that Scorch knows", "");
    AUTO_FREE char *why =
        string_format("this is Java %u%s, and Scorch reads Java %d to %d", layout->java,
                      layout->has_security_version ? "" : " or older", OLDEST_JAVA, NEWEST_JAVA);
    return leave_alone(runtime, why, "");
}

/* Generated code shows that the library has been initialised. */
static void make_progress(struct hotspot *hotspot, const struct walker *walker, uint64_t time) {
    const struct mapping *mapping = address_space_find(walker->space, walker->pc);
    if (!mapping || mapping->module->kind != MODULE_ANONYMOUS || time < hotspot->next_attempt)
        return;
    if (hotspot->progress == JVM_NOT_SEEN_RUNNING)
        hotspot->progress = read_layout(hotspot->jvm.runtime, &hotspot->jvm.layout);
    if (hotspot->progress == JVM_STARTING && code_cache_open(&hotspot->jvm))
        hotspot->progress = JVM_RUNNING;
    hotspot->next_attempt = time + MILLISECOND;
}

static void note_estimates(struct runtime *runtime, struct hotspot *hotspot) {
    if (hotspot->has_noted_estimates || hotspot->jvm.layout.describes_all_instructions)
        return;
    hotspot->has_noted_estimates = true;
    runtime_note_with_code(
        runtime,
        (struct note){
            .code = "java-inlining-estimated",
            .text = "how a compiled Java method's own time splits among its lines and the methods "
                    "inlined into it is an estimate: the JVM describes only calls and safepoints",
            .hint = "java -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
        });
}

static enum hook_result step(struct runtime *runtime, const struct perf_sample *sample,
                             struct walker *walker, struct hook_frames *frames) {
    struct hotspot *hotspot = runtime->state;
    struct jvm *jvm = &hotspot->jvm;
    if (hotspot->progress < JVM_RUNNING)
        make_progress(hotspot, walker, sample->time);
    if (hotspot->progress != JVM_RUNNING || !code_cache_holds(jvm, walker->pc) || walker->on_chain)
        return HOOK_DECLINED;
    if (sample->time != jvm->sample_time) {
        uint64_t now = clock_now() - hotspot->clock_offset;
        jvm_begin_sample(jvm, sample->time ?: now, now);
    }
    bool is_estimate;
    enum hook_result result = frames_step(jvm, walker, frames, &is_estimate);
    if (is_estimate)
        note_estimates(runtime, hotspot);
    return result;
}

static void finish_stack(struct runtime *runtime, struct sample_stack *stack) {
    const struct hotspot *hotspot = runtime->state;
    if (hotspot->progress != JVM_LEFT_ALONE)
        chores_name(runtime, stack);
}

const struct runtime_type hotspot_runtime = {
    .module_name = "[java]",
    .reads_late = true,
    .claims = claims,
    .study = chores_study,
    .forget = chores_forget,
    .open = open_jvm,
    .close = close_jvm,
    .step = step,
    .finish_stack = finish_stack,
};
