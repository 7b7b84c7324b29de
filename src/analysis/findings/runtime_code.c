#include "analysis/findings/runtime_code.h"

#include "base/text.h"
#include "profile/own_code.h"
#include "recording/waits.h"
#include "symbols/names/bare_name.h"

/* Each list is words between spaces. */
static const char module_starts[] =
    WAITS_MODULE " [vdso] libc.so libc- ld- libpthread librt. librt- libstdc++ libc++ libgcc_s "
                 "libgomp libomp libiomp libtbb libstd- libasan libtsan";
static const char name_starts[] =
    "__ _IO_ _dl_ _int_ pthread_ futex_ lll_ std:: core:: alloc:: <std:: <core:: <alloc:: gomp_ "
    "GOMP_ runtime. runtime/ internal/ syscall. sync. os. time. net.";
/* What a static program has of libc, beyond those. */
static const char libc_names[] =
    "read readv pread pread64 write writev pwrite pwrite64 recv recvfrom recvmsg send sendto "
    "sendmsg connect accept accept4 open open64 openat close fsync fdatasync msync flock lockf "
    "fcntl fcntl64 ioctl syscall sleep usleep nanosleep clock_nanosleep thrd_sleep thrd_join "
    "mtx_lock cnd_wait cnd_timedwait poll ppoll select pselect epoll_wait epoll_pwait wait wait4 "
    "waitpid waitid system do_system pause sigsuspend sigwait sigwaitinfo sigtimedwait sem_wait "
    "sem_timedwait do_futex_wait semop semtimedop sched_yield fread fwrite fgets fputs puts getc "
    "getchar getline getdelim fflush printf fprintf vfprintf new_do_write malloc calloc realloc "
    "free";
static const char source_folders[] = "/include/c++/ /rustc/";

static bool contains(const char *text, const char *word) {
    return strstr(text, word) != NULL;
}

static bool equals(const char *text, const char *word) {
    return strcmp(text, word) == 0;
}

static bool any_word(const char *list, const char *text,
                     bool (*test)(const char *text, const char *word)) {
    AUTO_FREE char *words = string_copy(list);
    for (char *rest = words, *word; (word = strsep(&rest, " "));)
        if (test(text, word))
            return true;
    return false;
}

bool source_is_of_runtime(const char *path) {
    return any_word(source_folders, path, contains);
}

bool function_is_of_runtime(const struct profile *profile,
                            const struct profile_function *function) {
    if (function->kernel || function_is_of_system(profile, function))
        return true;
    AUTO_FREE char *name = bare_name(profile_string(profile, function->name));
    return any_word(module_starts, profile_string(profile, function->module_name),
                    text_starts_with) ||
           any_word(name_starts, name, text_starts_with) || any_word(libc_names, name, equals) ||
           source_is_of_runtime(profile_string(profile, function->file));
}
