/* Stands in for the functions that start a program.
 *
 * After a chroot, or as another user, a process may no longer reach this library. The next
 * program's loader would complain of that on its standard error, so the library is taken out of
 * LD_PRELOAD then. The test is a system call of a kind that the loader makes straight afterwards.
 */
#include "inside/report.h"

#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define VARIABLE "LD_PRELOAD="
#define SEPARATORS ": "

static const char *own_path;
static struct {
    __typeof__(execve) *execve;
    __typeof__(execvpe) *execvpe;
    __typeof__(fexecve) *fexecve;
    __typeof__(posix_spawn) *posix_spawn, *posix_spawnp;
    __typeof__(system) *system;
    __typeof__(popen) *popen;
} next;

/* A child of a process with threads cannot use the loader, so all is found beforehand. */
__attribute__((constructor)) static void find_functions(void) {
    Dl_info info;
    own_path = dladdr((void *)find_functions, &info) ? info.dli_fname : NULL;
    (void)NEXT(execve);
    (void)NEXT(execvpe);
    (void)NEXT(fexecve);
    (void)NEXT(posix_spawn);
    (void)NEXT(posix_spawnp);
    (void)NEXT(system);
    (void)NEXT(popen);
}

/* The place of the setting that must lose this library, or NULL. */
static char *const *find_bad_setting(char *const *settings) {
    while (settings && *settings && strncmp(*settings, VARIABLE, strlen(VARIABLE)) != 0)
        settings++;
    if (!settings || !*settings || !own_path || !strstr(*settings, "/" HEAP_LIBRARY))
        return NULL;
    int saved = errno;
    bool is_gone =
        access(own_path, R_OK) != 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES);
    errno = saved;
    return is_gone ? settings : NULL;
}

static void remove_library(char *setting) {
    char *value = setting + strlen(VARIABLE), *start = strstr(value, "/" HEAP_LIBRARY);
    const char *rest = start + strcspn(start, SEPARATORS);
    while (start > value && !strchr(SEPARATORS, start[-1]))
        start--;
    rest += strspn(rest, SEPARATORS);
    memmove(start, rest, strlen(rest) + 1);
}

static size_t count_of(char *const *words) {
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

/* Points `settings` at a copy without the library, if need be. The copy is on the stack, since the
 * child of a vfork may neither allocate nor change its parent's strings. */
#define MEND(settings)                                                                             \
    char *const *bad_ = find_bad_setting(settings);                                                \
    char *copy_[bad_ ? count_of(settings) + 1 : 1], setting_[bad_ ? strlen(*bad_) + 1 : 1];        \
    if (bad_) {                                                                                    \
        memcpy((void *)copy_, (const void *)(settings), sizeof copy_);                             \
        remove_library(copy_[bad_ - (settings)] = memcpy(setting_, *bad_, sizeof setting_));       \
        (settings) = copy_;                                                                        \
    }

EXPORTED FORWARDING int execve(const char *path, char *const words[], char *const settings[]) {
    MEND(settings)
    return NEXT(execve)(path, words, settings);
}

EXPORTED FORWARDING int execvpe(const char *name, char *const words[], char *const settings[]) {
    MEND(settings)
    return NEXT(execvpe)(name, words, settings);
}

EXPORTED FORWARDING int fexecve(int fd, char *const words[], char *const settings[]) {
    MEND(settings)
    return NEXT(fexecve)(fd, words, settings);
}

EXPORTED FORWARDING int execv(const char *path, char *const words[]) {
    return execve(path, words, environ);
}

EXPORTED FORWARDING int execvp(const char *name, char *const words[]) {
    return execvpe(name, words, environ);
}

/* For the functions that take the words one by one. After the last may come the settings. */
static FORWARDING int exec_list(__typeof__(execve) *exec, const char *path, const char *first,
                                va_list rest, bool has_settings) {
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char *words[count];
    words[0] = (char *)(uintptr_t)first;
    for (size_t i = 1; i < count; i++)
        words[i] = va_arg(rest, char *);
    return exec(path, words, has_settings ? va_arg(rest, char *const *) : environ);
}

#define EXEC_LIST(name, exec, has_settings)                                                        \
    EXPORTED FORWARDING int name(const char *path, const char *first, ...) {                       \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(exec, path, first, rest, has_settings);                             \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

EXEC_LIST(execl, execve, false)
EXEC_LIST(execle, execve, true)
EXEC_LIST(execlp, execvpe, false)

#define SPAWN(name)                                                                                \
    EXPORTED FORWARDING int name(                                                                  \
        pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,                   \
        const posix_spawnattr_t *attributes, char *const words[], char *const settings[]) {        \
        MEND(settings)                                                                             \
        return NEXT(name)(pid, path, actions, attributes, words, settings);                        \
    }

SPAWN(posix_spawn)
SPAWN(posix_spawnp)

/* These take the process's own settings, so the string itself is changed. */
static void mend_own_settings(void) {
    char *const *bad = find_bad_setting(environ);
    if (bad)
        remove_library(*bad);
}

EXPORTED FORWARDING int system(const char *command) {
    mend_own_settings();
    return NEXT(system)(command);
}

EXPORTED FORWARDING FILE *popen(const char *command, const char *mode) {
    mend_own_settings();
    return NEXT(popen)(command, mode);
}
