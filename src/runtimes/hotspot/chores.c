#include "runtimes/hotspot/chores.h"

#include "base/text.h"
#include "image/symbols.h"

#include <fnmatch.h>

/* The kernel keeps the first 15 bytes of a thread's name. */
static const struct {
    const char *thread, *chore;
} threads[] = {
    {"GC Thread#", GARBAGE_COLLECTION_NAME},    {"G1 ", GARBAGE_COLLECTION_NAME},
    {"ParGC Thread#", GARBAGE_COLLECTION_NAME}, {"CMS ", GARBAGE_COLLECTION_NAME},
    {"Shenandoah", GARBAGE_COLLECTION_NAME},    {"ZWorker", GARBAGE_COLLECTION_NAME},
    {"ZDriver", GARBAGE_COLLECTION_NAME},       {"ZDirector", GARBAGE_COLLECTION_NAME},
    {"XWorker", GARBAGE_COLLECTION_NAME},       {"XDriver", GARBAGE_COLLECTION_NAME},
    {"XDirector", GARBAGE_COLLECTION_NAME},     {"C1 CompilerThre", COMPILING_NAME},
    {"C2 CompilerThre", COMPILING_NAME},        {"JVMCI-native Co", COMPILING_NAME},
};

/* The JVM's functions that tell a chore in any thread, by their mangled names. The VM thread does
 * operations of many kinds, each in the method `doit` of a class. */
static const struct {
    const char *pattern, *chore;
} functions[] = {
    {"_ZN*VM_*Collect*4doitEv", GARBAGE_COLLECTION_NAME},
    {"_ZN*VM_ParallelGC*4doitEv", GARBAGE_COLLECTION_NAME},
    {"_ZN*VM_G1*4doitEv", GARBAGE_COLLECTION_NAME},
    {"_ZN*VM_CGC*4doitEv", GARBAGE_COLLECTION_NAME},
    {"_ZN*VM_CMS*4doitEv", GARBAGE_COLLECTION_NAME},
    {"_ZN*VM_[XZ]Operation4doitEv", GARBAGE_COLLECTION_NAME},
    {"_ZN*VM_Shenandoah*4doitEv", GARBAGE_COLLECTION_NAME},
    {"_ZN13ObjectMonitor*[eE]nter*", "[entering a monitor]"},
    {"_ZN20SafepointSynchronize5block*", "[stopped by the JVM]"},
    {"_ZN8VMThread7executeE*", "[stopped by the JVM]"},
    {"_ZN5Mutex*lock*", "[taking a lock of the JVM]"},
};

struct chore_code {
    uint64_t start, size;
    const char *chore;
};

struct study {
    VEC(struct chore_code) code; /* by start */
};

static int by_start(const void *a, const void *b) {
    return COMPARE(((const struct chore_code *)a)->start, ((const struct chore_code *)b)->start);
}

void *chores_study(const struct image *image) {
    struct study *study = memory_new(1, sizeof *study);
    struct image_symbol symbol;
    for (size_t position = 0; image_next_symbol(image, &position, &symbol);) {
        /* There are 50,000, and this is quicker than the patterns. */
        if (!text_is_listed(symbol.name,
                            "*4doitEv _ZN13ObjectM* _ZN20Safep* _ZN8VMThread* _ZN5Mutex*"))
            continue;
        for (size_t i = 0; i < ARRAY_LEN(functions); i++)
            if (fnmatch(functions[i].pattern, symbol.name, 0) == 0)
                vec_push(&study->code, (struct chore_code){.start = symbol.address,
                                                           .size = symbol.size,
                                                           .chore = functions[i].chore});
    }
    vec_sort(&study->code, by_start);
    return study;
}

void chores_forget(void *study) {
    vec_free(&((struct study *)study)->code);
    free(study);
}

static const char *chore_of_function(const struct study *study, const struct frame *frame) {
    uint64_t address;
    size_t index = frame_image(frame, &address) ? vec_upper_bound(&study->code, start, address) : 0;
    const struct chore_code *code = index ? &study->code.items[index - 1] : NULL;
    return code && address - code->start < code->size ? code->chore : NULL;
}

static const char *chore_of_thread(const struct thread *thread) {
    for (size_t i = 0; thread && i < ARRAY_LEN(threads); i++)
        if (text_starts_with(thread->name, threads[i].thread))
            return threads[i].chore;
    return NULL;
}

static void insert_name(struct runtime *runtime, struct sample_stack *stack, size_t index,
                        const char *name) {
    struct frame named = runtime_frame(runtime, (struct runtime_place){.name = name});
    stack_insert_frames(stack, index, &named, 1);
}

/* The JVM's own code calls small stubs too, as to flush the instruction cache. */
static bool is_of_program(const struct runtime *runtime, const struct sample_stack *stack,
                          size_t index) {
    return stack->frames[index].module == &runtime->functions->module &&
           (index + 1 == stack->walk.count ||
            stack->frames[index + 1].module != &runtime->module->module);
}

/* It looks at the JVM's frames below the innermost Java frame. */
void chores_name(struct runtime *runtime, struct sample_stack *stack) {
    const char *chore = NULL;
    size_t above_chore = 0, above_jvm = 0, i = 0;
    for (; i < stack->walk.count && !is_of_program(runtime, stack, i); i++) {
        if (stack->frames[i].module != &runtime->module->module)
            continue;
        const char *found = chore_of_function(runtime->study, &stack->frames[i]);
        above_jvm = i + 1;
        above_chore = found ? i + 1 : above_chore;
        chore = found ?: chore;
    }
    /* A program may give its own threads any name. */
    const char *of_thread =
        above_jvm && i == stack->walk.count
            ? chore_of_thread(map_pointer(&runtime->process->threads, stack->sample->tid))
            : NULL;
    if (of_thread)
        insert_name(runtime, stack, above_jvm, of_thread);
    if (chore && !(of_thread && strcmp(chore, of_thread) == 0))
        insert_name(runtime, stack, above_chore, chore);
}
