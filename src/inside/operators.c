/* Stands in for C++'s operator new and delete.
 *
 * The usual ones call malloc and free, and are seen there. Those of an allocator such as jemalloc
 * do not, and are reported here. Exceptions pass through, so nothing is left to undo. */
#include "inside/report.h"

#include <dlfcn.h>
#include <malloc.h>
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
    operator_function *plain;    /* the same, if it needs nothing of us; or NULL */
    bool bypasses_malloc, is_found;
};

/* A search that fails is slow, and where one form is missing all are. */
static NOINLINE void find_once(struct next_operator *next, const char *name) {
    static bool has_none;
    next->function = has_none ? NULL : (operator_function *)hidden_function(name);
    has_none = has_none || (!next->function && !hidden_function("_Znw" SIZE));
    next->bypasses_malloc = allocator_owns((const void *)next->function);
    __atomic_store_n(&next->is_found, true, __ATOMIC_RELEASE);
    if (!next->bypasses_malloc)
        __atomic_store_n(&next->plain, next->function, __ATOMIC_RELEASE);
}

static const struct next_operator *find(struct next_operator *next, const char *name) {
    if (!__atomic_load_n(&next->is_found, __ATOMIC_ACQUIRE))
        find_once(next, name);
    return next;
}

/* Only a real operator can run the new-handler and throw. */
static operator_function *plug_ins_operator(const char *name, void *caller) {
    Dl_info info;
    const char *paths[] = {dladdr(caller, &info) ? info.dli_fname : NULL, "libstdc++.so.6",
                           "libc++.so.1"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        void *library = paths[i] ? dlopen(paths[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        void *function = library ? dlsym(library, name) : NULL;
        if (function &&
            loaded_code_start((uintptr_t)function) != loaded_code_start((uintptr_t)find_once))
            return (operator_function *)function;
    }
    abort();
}

static FORWARDING void *new_from_malloc(uintptr_t a, uintptr_t b, uintptr_t c, const char *name,
                                        bool is_aligned, void *caller) {
    void *block = is_aligned ? memalign(b, a ?: 1) : malloc(a ?: 1);
    return block ?: plug_ins_operator(name, caller)(a, b, c);
}

/* If the operator did call malloc, that has left a trace in the thread's state. */
static FORWARDING NOINLINE void *new_and_report(uintptr_t a, uintptr_t b, uintptr_t c,
                                                operator_function *function) {
    size_t left = this_thread.sampler.bytes_left;
    this_thread.last_block = NULL;
    void *block = function(a, b, c);
    if (block && block != this_thread.last_block && left == this_thread.sampler.bytes_left &&
        !this_thread.depth && !report_skips_allocation(a)) {
        struct caller caller = CALLER();
        report_allocation(block, a, &caller);
    }
    return block;
}

static FORWARDING void *report_and_delete(uintptr_t a, uintptr_t b, uintptr_t c,
                                          operator_function *function) {
    if (!function) {
        free((void *)a);
        return NULL;
    }
    if (a && !report_skips_free((void *)a))
        report_free((void *)a);
    return function(a, b, c);
}

/* Looking a function up takes much stack, so that is done while the program starts. */
#define OPERATOR(label, name, unusual)                                                             \
    static struct next_operator next_##label;                                                      \
    __attribute__((constructor)) static void find_##label(void) {                                  \
        find(&next_##label, name);                                                                 \
    }                                                                                              \
    static FORWARDING NOINLINE void *unusual_##label(uintptr_t a, uintptr_t b, uintptr_t c) {      \
        const struct next_operator *next = find(&next_##label, name);                              \
        return next->plain ? next->plain(a, b, c) : (unusual);                                     \
    }                                                                                              \
    EXPORTED operator_function label __asm__(name);                                                \
    FORWARDING void *label(uintptr_t a, uintptr_t b, uintptr_t c) {                                \
        operator_function *plain = __atomic_load_n(&next_##label.plain, __ATOMIC_ACQUIRE);         \
        return LIKELY(plain) ? plain(a, b, c) : unusual_##label(a, b, c);                          \
    }

#define NEW(label, name, is_aligned)                                                               \
    OPERATOR(label, name,                                                                          \
             next->function                                                                        \
                 ? new_and_report(a, b, c, next->function)                                         \
                 : new_from_malloc(a, b, c, name, is_aligned, __builtin_return_address(0)))
#define DELETE(label, name) OPERATOR(label, name, report_and_delete(a, b, c, next->function))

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
