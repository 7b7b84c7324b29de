#include "collect/heap_preload.h"

#include "base/file.h"
#include "base/text.h"
#include "collect/recorder.h"
#include "collect/setup_notes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY "libscorch-heap.so"
#define CONSEQUENCE "heap blocks are not known, only mappings"

/* In a build folder, or installed. NULL if it is in neither. */
static char *find_library_folder(void) {
    static const char *const places[] = {"preload", "../libexec/scorch/preload",
                                         "../lib/scorch/preload"};
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    for (size_t i = 0; program && i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *folder =
            string_format("%.*s%s", (int)(path_base(program) - program), program, places[i]);
        AUTO_FREE char *library = string_format("%s/lib64/" LIBRARY, folder);
        if (access(library, R_OK) == 0)
            return realpath(folder, NULL);
    }
    return NULL;
}

static uint64_t inode_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* The kernel's samples do not heed a time namespace, but the library's clock does. */
static bool clock_is_shifted(void) {
    AUTO_FREE char *offsets = file_read_text("/proc/self/timens_offsets");
    return offsets && strpbrk(offsets, "123456789");
}

/* It is sealed, so that no program can shrink it under the others. */
static bool create_channel(struct heap_preload *preload) {
    AUTO_CLOSE int fd = memfd_create("scorch-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, sizeof *preload->channel) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return false;
    struct heap_channel *channel =
        mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (channel == MAP_FAILED)
        return false;
    channel->magic = HEAP_CHANNEL_MAGIC;
    channel->pid_namespace = inode_of("/proc/self/ns/pid");
    channel->time_namespace = inode_of("/proc/self/ns/time");
    channel->rings_used = 1;
    preload->channel = channel;
    preload->fd = file_take(&fd);
    return true;
}

/* Ours comes first, so that it sees the calls to a preloaded allocator. */
static char *setting_before(const char *name, const char *value) {
    const char *old = getenv(name);
    return string_format("%s=%s%s%s", name, value, old && *old ? ":" : "", old ? old : "");
}

static void make_settings(struct heap_preload *preload, const char *folder) {
    AUTO_FREE char *library = string_format("%s/$LIB/" LIBRARY, folder);
    AUTO_FREE char *path = string_format("/proc/%d/fd/%d", (int)getpid(), preload->fd);
    preload->settings[0] = setting_before("LD_PRELOAD", library);
    preload->settings[1] = setting_before("ASAN_OPTIONS", "verify_asan_link_order=0");
    preload->settings[2] =
        string_format(HEAP_CHANNEL_VARIABLE "=%" PRIu64 ":%s", inode_of(path), path);
}

static bool file_size_is_limited(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(struct heap_channel);
}

void heap_preload_open(struct heap_preload *preload, const struct plan *plan) {
    *preload = (struct heap_preload){0};
    if (!plan->follows_heap)
        return;
    AUTO_FREE char *folder = find_library_folder();
    if (plan->target != TARGET_COMMAND)
        preload->problem = string_copy("only a command that Scorch starts can be followed");
    else if (!folder)
        preload->problem = string_copy(LIBRARY " is not installed beside this program");
    else if (strpbrk(folder, " :$"))
        preload->problem = string_format("LD_PRELOAD cannot name a library in %s", folder);
    else if (clock_is_shifted())
        preload->problem = string_copy("the clock is shifted by a time namespace");
    else if (file_size_is_limited())
        preload->problem = string_copy("`ulimit -f` leaves no room for shared memory");
    else if (!create_channel(preload))
        preload->problem = string_format("there is no shared memory (%s)", strerror(errno));
    else
        make_settings(preload, folder);
}

void heap_preload_close(struct heap_preload *preload) {
    if (preload->channel) {
        munmap(preload->channel, sizeof *preload->channel);
        close(preload->fd);
    }
    for (size_t i = 0; i < ARRAY_LEN(preload->settings); i++)
        free(preload->settings[i]);
    free(preload->problem);
    *preload = (struct heap_preload){0};
}

void heap_preload_start(struct heap_preload *preload, struct recorder *recorder) {
    if (preload->channel && recorder->sampler.features.has[FEATURE_CLOCK])
        tracker_start_heap(recorder->tracker, preload->channel);
    else if (preload->channel || preload->problem)
        write_note(recorder->writer, HEAP_NOT_FOLLOWED_CODE, "", "%s, so " CONSEQUENCE,
                   preload->problem ? preload->problem : "this kernel's samples lack our clock");
}

void heap_write_rest(struct heap *heap, struct writer *writer) {
    struct heap_gaps gaps = heap_finish(heap);
    if (gaps.unfollowed) {
        AUTO_FREE char *others =
            string_format(" and %s more", text_count(gaps.unfollowed - 1).text);
        write_note(writer, HEAP_NOT_FOLLOWED_CODE, "link it dynamically, without a sanitizer",
                   "%s%s did not report allocations (static, 32-bit, sanitized, or started with "
                   "another environment or user), so there " CONSEQUENCE,
                   gaps.first_unfollowed, gaps.unfollowed > 1 ? others : "");
    }
    if (gaps.lost || gaps.forgotten)
        write_note(writer, "heap-lost", "leave a CPU free for the recorder",
                   "the recorder fell behind and lost %s allocations and frees: heap totals and "
                   "peaks are too low, and blocks from before a loss are not named after it",
                   gaps.lost ? text_count(gaps.lost).text : "track of");
}
