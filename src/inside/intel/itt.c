/* The collector of Intel's ITT API, which a program loads from INTEL_LIBITTNOTIFY64. Each library
 * that is instrumented has a table of pointers, and asks once to have it filled in. What is left
 * out here stays as it is without a collector. */
#include "inside/intel/send.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#pragma weak dladdr
#pragma weak dlopen
#pragma weak dlsym
#pragma weak dlclose

enum {
    FIRST_BUILD_WITH_FALLBACKS = 20101002,
    HANDLE_BUCKETS = 1 << 14,
    HANDLE_BYTES = 16 << 20,
    SCOPE_HOST = 1,
};

#define NO_TIME UINT64_MAX

struct api_entry {
    const char *name;
    void **pointer;
    void *initialiser, *fallback;
    int group;
};

/* The start of what an instrumented library keeps of the API. */
struct api_state {
    unsigned char magic[8];
    unsigned long major, minor, build;
    long is_initialised, has_mutex, counter;
    pthread_mutex_t mutex;
    void *library, *error_handler, *library_path;
    struct api_entry *entries; /* ends with one without a name */
};

/* A program may have made these two before it loaded the collector. */
struct domain {
    int is_enabled;
    const char *name;
    void *reserved[4];
};

struct string_handle {
    const char *text;
    void *reserved[4];
};

struct id {
    unsigned long long parts[3];
};

/* One for each text, which lasts as long as the process. */
struct handle {
    struct handle *next;
    struct domain domain;
    struct string_handle string;
    char text[];
};

static struct handle *buckets[HANDLE_BUCKETS];
static _Alignas(struct handle) char handle_memory[HANDLE_BYTES];
static size_t handle_memory_used;
#define OTHER_NAMES "[other names]"
static struct handle overflow = {.domain = {.is_enabled = 1, .name = OTHER_NAMES},
                                 .string = {.text = OTHER_NAMES}};

static struct handle *new_handle(const char *text, size_t length) {
    size_t size = (sizeof(struct handle) + length + 1 + 7) / 8 * 8;
    size_t at = __atomic_load_n(&handle_memory_used, __ATOMIC_RELAXED);
    do {
        if (size > HANDLE_BYTES - at)
            return NULL;
    } while (!__atomic_compare_exchange_n(&handle_memory_used, &at, at + size, false,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    struct handle *handle = (struct handle *)(void *)&handle_memory[at];
    memcpy(handle->text, text, length);
    handle->domain = (struct domain){.is_enabled = 1, .name = handle->text};
    handle->string.text = handle->text;
    return handle;
}

/* Without a lock, which a fork could leave held. */
static struct handle *handle_of(const char *text, size_t length) {
    uint32_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * 16777619;
    struct handle **bucket = &buckets[(hash ^ hash >> 16) % HANDLE_BUCKETS], *added = NULL;
    struct handle *first = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
    do {
        for (struct handle *known = first; known; known = known->next)
            if (strncmp(known->text, text, length) == 0 && !known->text[length])
                return known;
        if (!added && !(added = new_handle(text, length)))
            return &overflow;
        added->next = first;
    } while (!__atomic_compare_exchange_n(bucket, &first, added, false, __ATOMIC_RELEASE,
                                          __ATOMIC_ACQUIRE));
    return added;
}

static struct domain *domain_create(const char *name) {
    return name ? &handle_of(name, strlen(name))->domain : NULL;
}

static struct string_handle *string_handle_create(const char *name) {
    return name ? &handle_of(name, strlen(name))->string : NULL;
}

/* What has no name of its own goes by its domain's. */
static const char *name_of(const struct domain *domain, const struct string_handle *name) {
    return name && name->text ? name->text : domain ? domain->name : NULL;
}

static void task_begin(const struct domain *domain, struct id id, struct id parent,
                       const struct string_handle *name) {
    scorch_region_begin(name_of(domain, name));
}

static void task_begin_fn(const struct domain *domain, struct id id, struct id parent,
                          void *function) {
    scorch_region_begin(name_of(domain, NULL));
}

static void marker(const struct domain *domain, struct id id, const struct string_handle *name) {
    scorch_mark(name_of(domain, name));
}

/* The kinds of thing that have ids each have their own. A domain's address has its low bits free.
 */
enum family {
    FAMILY_FRAME,
    FAMILY_REGION,
    FAMILY_TASK,
};

static void send_keyed(enum message_kind kind, enum family family, const struct domain *domain,
                       const struct id *id, const char *name) {
    struct marker_message head = {.kind = kind, .key = {(uintptr_t)domain | family}};
    if (id)
        memcpy(&head.key[1], id, sizeof *id);
    send_text(head, name, SIZE_MAX);
}

static void task_begin_overlapped(const struct domain *domain, struct id id, struct id parent,
                                  const struct string_handle *name) {
    send_keyed(MESSAGE_OPEN_TASK, FAMILY_TASK, domain, &id, name_of(domain, name));
}

static void task_end_overlapped(const struct domain *domain, struct id id) {
    send_keyed(MESSAGE_CLOSE, FAMILY_TASK, domain, &id, NULL);
}

static void region_begin(const struct domain *domain, struct id id, struct id parent,
                         const struct string_handle *name) {
    send_keyed(MESSAGE_OPEN_FRAME, FAMILY_REGION, domain, &id, name_of(domain, name));
}

static void region_end(const struct domain *domain, struct id id) {
    send_keyed(MESSAGE_CLOSE, FAMILY_REGION, domain, &id, NULL);
}

static void frame_begin(const struct domain *domain, const struct id *id) {
    send_keyed(MESSAGE_OPEN_FRAME, FAMILY_FRAME, domain, id, name_of(domain, NULL));
}

static void frame_end(const struct domain *domain, const struct id *id) {
    send_keyed(MESSAGE_CLOSE, FAMILY_FRAME, domain, id, NULL);
}

static void frame_submit(const struct domain *domain, const struct id *id, uint64_t begin,
                         uint64_t end) {
    if (begin && begin != NO_TIME)
        send_text((struct marker_message){.kind = MESSAGE_FRAME,
                                          .key = {begin, end == NO_TIME ? channel_time() : end}},
                  name_of(domain, NULL), SIZE_MAX);
}

/* An event is 1 + where its handle lies, or 0. */
static int event_create(const char *name, int length) {
    struct handle *handle =
        name && length >= 0 ? handle_of(name, strnlen(name, (size_t)length)) : NULL;
    return handle && handle != &overflow ? 1 + (int)((char *)handle - handle_memory) : 0;
}

static int send_event(enum message_kind kind, int event) {
    size_t at = (size_t)event - 1 + offsetof(struct handle, text);
    if (event > 0 && at < HANDLE_BYTES)
        send_text((struct marker_message){.kind = kind,
                                          .key = {0, (uint64_t)event, (uintptr_t)pthread_self()}},
                  &handle_memory[at], HANDLE_BYTES - at);
    return 0;
}

static int event_start(int event) {
    return send_event(MESSAGE_OPEN_EVENT, event);
}

static int event_end(int event) {
    return send_event(MESSAGE_CLOSE, event);
}

static int name_thread_by_length(const char *name, int length) {
    send_text((struct marker_message){.kind = MESSAGE_THREAD_NAME}, name, (size_t)length);
    return 0;
}

static void name_thread(const char *name) {
    name_thread_by_length(name, -1);
}

static void pause_scoped(int scope) {
    if (scope & SCOPE_HOST)
        scorch_pause();
}

static void resume_scoped(int scope) {
    if (scope & SCOPE_HOST)
        scorch_resume();
}

#define FUNCTION(function) ((void (*)(void))(function))

static const struct {
    const char *name; /* without __itt_ */
    void (*function)(void);
} functions[] = {
    {"domain_create", FUNCTION(domain_create)},
    {"string_handle_create", FUNCTION(string_handle_create)},
    {"task_begin", FUNCTION(task_begin)},
    {"task_begin_fn", FUNCTION(task_begin_fn)},
    {"task_end", scorch_region_end},
    {"task_begin_overlapped", FUNCTION(task_begin_overlapped)},
    {"task_end_overlapped", FUNCTION(task_end_overlapped)},
    {"region_begin", FUNCTION(region_begin)},
    {"region_end", FUNCTION(region_end)},
    {"frame_begin_v3", FUNCTION(frame_begin)},
    {"frame_end_v3", FUNCTION(frame_end)},
    {"frame_submit_v3", FUNCTION(frame_submit)},
    {"get_timestamp", FUNCTION(channel_time)},
    {"event_create", FUNCTION(event_create)},
    {"event_start", FUNCTION(event_start)},
    {"event_end", FUNCTION(event_end)},
    {"marker", FUNCTION(marker)},
    {"thread_set_name", FUNCTION(name_thread)},
    {"thr_name_set", FUNCTION(name_thread_by_length)},
    {"pause", scorch_pause},
    {"resume", scorch_resume},
    {"detach", scorch_pause},
    {"pause_scoped", FUNCTION(pause_scoped)},
    {"resume_scoped", FUNCTION(resume_scoped)},
};

static void *function_named(const char *name) {
    const char prefix[] = "__itt_";
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (strncmp(name, prefix, strlen(prefix)) == 0 &&
            strcmp(name + strlen(prefix), functions[i].name) == 0)
            return (void *)functions[i].function;
    return NULL;
}

/* Before release 14, LLVM's OpenMP runtime notes each frame in a structure that compilers put in
 * read-only memory, and so crashes. That release also brought omp_aligned_alloc. */
static bool crashes_on_frames(const struct api_state *state) {
    Dl_info caller;
    void *library =
        dladdr && dladdr(state, &caller) ? dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return false;
    Dl_info runtime;
    bool crashes = dladdr(dlsym(library, "__kmpc_fork_call"), &runtime) &&
                   runtime.dli_fbase == caller.dli_fbase && !dlsym(library, "omp_aligned_alloc");
    dlclose(library);
    return crashes;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the API's own name */
EXPORTED void __itt_api_init(struct api_state *state, int groups);

void __itt_api_init(struct api_state *state, int groups) {
    if (state->build < FIRST_BUILD_WITH_FALLBACKS)
        return;
    bool omits_frames = crashes_on_frames(state);
    for (struct api_entry *entry = state->entries; entry->name; entry++) {
        bool is_wanted = has_recorder() && entry->group & groups &&
                         !(omits_frames && strstr(entry->name, "_frame_"));
        *entry->pointer = (is_wanted ? function_named(entry->name) : NULL) ?: entry->fallback;
    }
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
