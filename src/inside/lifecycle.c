/* Stands in for the functions by which a program loads code, restricts itself or ends.
 *
 * The loader goes by the return address of dlopen, to find the caller's own folders. So that call
 * is passed on as a jump, which the library's fixed level of optimisation ensures. */
#include "inside/report.h"

#include <dlfcn.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <unistd.h>

/* Its header gives it a variable number of arguments, which come in the same registers. */
typedef int prctl_function(int, unsigned long, unsigned long, unsigned long, unsigned long);
EXPORTED prctl_function prctl;

static struct {
    __typeof__(dlopen) *dlopen;
    __typeof__(dlmopen) *dlmopen;
    __typeof__(dlclose) *dlclose;
    __typeof__(_exit) *_exit;
    prctl_function *prctl;
} next;

__attribute__((constructor)) static void find_functions(void) {
    (void)NEXT(dlopen);
    (void)NEXT(dlmopen);
    (void)NEXT(dlclose);
    (void)NEXT(_exit);
    (void)NEXT(prctl);
}

EXPORTED FORWARDING void *dlopen(const char *path, int flags) {
    if (path && flags & RTLD_DEEPBIND && !(flags & RTLD_NOLOAD))
        report_text(HEAP_OWN_BINDING, path);
    return NEXT(dlopen)(path, flags);
}

EXPORTED FORWARDING void *dlmopen(Lmid_t space, const char *path, int flags) {
    if (path && (space != LM_ID_BASE || flags & RTLD_DEEPBIND) && !(flags & RTLD_NOLOAD))
        report_text(HEAP_OWN_BINDING, path);
    return NEXT(dlmopen)(space, path, flags);
}

/* Other code may come to the addresses of what it unloads. */
EXPORTED FORWARDING int dlclose(void *library) {
    int result = NEXT(dlclose)(library);
    report_forget_code();
    return result;
}

/* A filter is installed only after the process has given up gaining privileges, unless it is
 * root's. The strict mode of seccomp also makes the time-stamp counter fault. */
FORWARDING int prctl(int option, unsigned long a, unsigned long b, unsigned long c,
                     unsigned long d) {
    bool stops_counter = (option == PR_SET_SECCOMP && a == SECCOMP_MODE_STRICT) ||
                         (option == PR_SET_TSC && a == PR_TSC_SIGSEGV);
    if (stops_counter || option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS)
        report_sandbox(stops_counter);
    return NEXT(prctl)(option, a, b, c, d);
}

/* What a process has not freed is a leak only if it had the chance to. */
__attribute__((destructor)) static void report_exit(void) {
    report_event(HEAP_EXITING, NULL, 0);
}

EXPORTED FORWARDING void _exit(int status) {
    report_exit();
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORTED FORWARDING void _Exit(int status) {
    _exit(status);
}
