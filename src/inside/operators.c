/* Stands in for C++'s operator new and delete.
 *
 * The usual ones call malloc and free, and are seen there. Those of an allocator such as jemalloc
 * do not, and are reported here. Exceptions pass through, so nothing is left to undo. */
#include "inside/allocator.h"
#include "inside/report.h"
#include "inside/rules.h"

#include <dlfcn.h>
#include <stdlib.h>

#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/* All forms pass up to three words in registers, so one type serves. */
typedef void *operator_function(uintptr_t, uintptr_t, uintptr_t);

struct next_operator {
    operator_function *function; /* NULL if C++ came only with a plug-in */
    bool bypasses_malloc, is_found;
};

static const struct next_operator *find(struct next_operator *next, const char *name) {
    if (__atomic_load_n(&next->is_found, __ATOMIC_ACQUIRE))
        return next;
    next->function = (operator_function *)dlsym(RTLD_NEXT, name);
    if (!next->function)
        dlerror();
    next->bypasses_malloc = next->function && allocator_owns((const void *)next->function);
    __atomic_store_n(&next->is_found, true, __ATOMIC_RELEASE);
    return next;
}

/* Only a real operator can run the new-handler and throw. */
static operator_function *plug_ins_operator(const char *name, struct caller caller) {
    Dl_info info;
    const char *paths[] = {dladdr((void *)caller.pc, &info) ? info.dli_fname : NULL,
                           "libstdc++.so.6", "libc++.so.1"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        void *library = paths[i] ? dlopen(paths[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        void *function = library ? dlsym(library, name) : NULL;
        if (function &&
            loaded_code_start((uintptr_t)function) != loaded_code_start((uintptr_t)find))
            return (operator_function *)function;
    }
    abort();
}

static void *new_from_malloc(uintptr_t a, uintptr_t b, uintptr_t c, const char *name,
                             bool is_aligned, struct caller caller) {
    size_t size = a ? a : 1;
    void *block = NULL;
    if (allocator_is_ready())
        block = is_aligned ? next_allocator.memalign(b, size) : next_allocator.malloc(size);
    if (!block)
        return plug_ins_operator(name, caller)(a, b, c);
    report_block(HEAP_ALLOCATED, block, a, caller);
    return block;
}

static void *new_and_report(uintptr_t a, uintptr_t b, uintptr_t c, operator_function *function,
                            struct caller caller) {
    this_thread.last_block = NULL;
    void *block = function(a, b, c);
    if (block && block != this_thread.last_block && !this_thread.depth)
        report_block(HEAP_ALLOCATED, block, a, caller);
    return block;
}

#define OPERATOR(label, name)                                                                      \
    EXPORTED operator_function label __asm__(name);                                                \
    void *label(uintptr_t a, uintptr_t b, uintptr_t c)

#define NEW(label, name, is_aligned)                                                               \
    OPERATOR(label, name) {                                                                        \
        static struct next_operator next;                                                          \
        if (find(&next, name)->bypasses_malloc)                                                    \
            return new_and_report(a, b, c, next.function, CALLER());                               \
        if (!next.function)                                                                        \
            return new_from_malloc(a, b, c, name, is_aligned, CALLER());                           \
        return next.function(a, b, c);                                                             \
    }

#define DELETE(label, name)                                                                        \
    OPERATOR(label, name) {                                                                        \
        static struct next_operator next;                                                          \
        if (find(&next, name)->bypasses_malloc && a)                                               \
            report_end(HEAP_FREED, (void *)a, 0);                                                  \
        if (next.function)                                                                         \
            return next.function(a, b, c);                                                         \
        free((void *)a);                                                                           \
        return NULL;                                                                               \
    }

#define ALL_FORMS(label, new, delete)                                                              \
    NEW(operator_new##label, new SIZE, false)                                                      \
    NEW(operator_new_nothrow##label, new SIZE NOTHROW, false)                                      \
    NEW(operator_new_aligned##label, new SIZE ALIGNED, true)                                       \
    NEW(operator_new_aligned_nothrow##label, new SIZE ALIGNED NOTHROW, true)                       \
    DELETE(operator_delete##label, delete)                                                         \
    DELETE(operator_delete_sized##label, delete SIZE)                                              \
    DELETE(operator_delete_nothrow##label, delete NOTHROW)                                         \
    DELETE(operator_delete_aligned##label, delete ALIGNED)                                         \
    DELETE(operator_delete_sized_aligned##label, delete SIZE ALIGNED)                              \
    DELETE(operator_delete_aligned_nothrow##label, delete ALIGNED NOTHROW)

ALL_FORMS(_one, "_Znw", "_ZdlPv")
ALL_FORMS(_array, "_Zna", "_ZdaPv")
