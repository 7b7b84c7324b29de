#include "track/process/modules.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/file_rights.h"
#include "base/text.h"
#include "track/jit/jit_symbols.h"
#include "track/origin.h"
#include "track/process/file_copy.h"
#include "track/process/mounts.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_SWEEP = 256,
    HELD_LIMIT = 16384, /* each takes a mapping, and a process may have only 65,530 */
    VDSO_SIZE_LIMIT = 1 << 20,
    /* A file that was just written is the kind that gets written again, and `cp` does that in
     * place, where an open descriptor is no protection. */
    FRESH_SECONDS = 3600,
    /* Fresh files and those of removable mounts are copied as they are mapped, within limits. */
    QUICK_COPY_SIZE = 4 << 20, /* a larger file is copied in pieces, between samples */
    COPY_PIECE = 1 << 20,
    FRESH_COPIES_LIMIT = 32 << 20,
    EARLY_COPIES_LIMIT = 64 << 20,
    FRUGAL_COPIES_LIMIT = 8 << 20,
    URGENT_COPIES_LIMIT = 512 << 20,
};

struct tracked_module *modules_add(struct modules *modules, enum module_kind kind,
                                   const char *path) {
    struct tracked_module *module = memory_new(1, sizeof *module);
    module->module = (struct module){.id = modules->next_id++, .kind = kind};
    module->recorded_id = NOT_RECORDED;
    module->path = string_copy_n(path, mapped_path_length(path));
    module->file.fd = -1;
    vec_push(&modules->all, module);
    return module;
}

/* Takes the place of the module that was listed there. */
static struct tracked_module *add_listed(struct modules *modules, enum module_kind kind,
                                         const char *path, struct tracked_module **listing) {
    if (*listing)
        (*listing)->listing = NULL;
    *listing = modules_add(modules, kind, path);
    (*listing)->listing = listing;
    return *listing;
}

/* The kernel has one vDSO for each word size. */
static struct tracked_module **listing_of(struct modules *modules, enum module_kind kind,
                                          const struct map_event *event) {
    bool is_low_vdso = kind == MODULE_VDSO && event->start <= UINT32_MAX;
    return dict_insert(&modules->by_key, NULL,
                       KEY_NUMBERS(event->device, event->inode, event->generation, is_low_vdso),
                       key_bytes(event->build_id.bytes, event->build_id.size),
                       key_bytes(event->path, mapped_path_length(event->path)));
}

static bool read_memory(uint32_t tid, uint64_t address, size_t size, struct buffer *bytes) {
    AUTO_FREE char *path = string_format("/proc/%u/mem", tid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    vec_resize(bytes, size);
    return fd >= 0 && pread(fd, bytes->items, size, (off_t)address) == (ssize_t)size;
}

/* The kernel has one vDSO for each word size. Ours is at hand even after the process has ended. */
struct tracked_module *modules_open_vdso(struct modules *modules, const struct map_event *event) {
    uint64_t own = getauxval(AT_SYSINFO_EHDR);
    bool is_low = event->start <= UINT32_MAX;
    struct tracked_module **listing = dict_insert(&modules->by_key, NULL, KEY_NUMBERS(is_low));
    struct tracked_module *module =
        *listing ?: add_listed(modules, MODULE_VDSO, event->path, listing);
    if (module->module.image || module->recorded_id != NOT_RECORDED || event->offset ||
        event->size > VDSO_SIZE_LIMIT)
        return module;
    size_t size = (size_t)event->size;
    if ((own && is_low == (own <= UINT32_MAX) &&
         read_memory((uint32_t)getpid(), own, size, &module->vdso)) ||
        read_memory(event->tid, event->start, size, &module->vdso))
        error_free(image_open(buffer_span(&module->vdso), &module->file.image));
    module->module.image = module->file.image;
    return module;
}

static bool is_anonymous(const char *path) {
    return path[0] != '/' || text_starts_with(path, "//anon") ||
           text_starts_with(path, "/dev/zero") || text_starts_with(path, "/anon_hugepage") ||
           text_starts_with(path, "/SYSV");
}

static void advance_copy(struct modules *modules, struct tracked_module *module, uint64_t limit) {
    struct mapped_file *file = &module->file;
    file_copy_advance(file, limit);
    if (file->is_copying)
        return;
    modules->copying--;
    module->is_uncopyable = !file->is_copy;
    if (!file->is_copy) {
        modules->copied_bytes -= file->bytes.size;
    } else if (module->pins_mount) {
        file_close(&file->original_fd);
        module->pins_mount = false;
    }
}

static void start_copy(struct modules *modules, struct tracked_module *module) {
    if (module->file.is_copying || module->is_uncopyable || !file_copy_begin(&module->file))
        return;
    modules->copying++;
    modules->copied_bytes += module->file.bytes.size;
    if (module->file.bytes.size <= QUICK_COPY_SIZE)
        advance_copy(modules, module, QUICK_COPY_SIZE);
}

static void uncount_copy(struct modules *modules, const struct mapped_file *file) {
    modules->copying -= file->is_copying;
    if (file->fd >= 0 && (file->is_copying || file->is_copy))
        modules->copied_bytes -= file->bytes.size;
}

bool modules_work(struct modules *modules) {
    for (size_t i = modules->copying ? modules->all.len : 0; i-- > 0;) {
        if (modules->all.items[i]->file.is_copying) {
            advance_copy(modules, modules->all.items[i], COPY_PIECE);
            return true;
        }
    }
    return false;
}

static void copy_if_fresh(struct modules *modules, struct tracked_module *module) {
    size_t size = module->file.bytes.size;
    if (modules->hold_files && !modules->is_frugal && size <= QUICK_COPY_SIZE &&
        modules->copied_bytes + size <= FRESH_COPIES_LIMIT &&
        time(NULL) - module->file.status.st_ctime <= FRESH_SECONDS &&
        !text_starts_with(module->path, "/usr/"))
        start_copy(modules, module);
}

/* Takes over `fd`. */
static bool reach_through(struct mapped_file *file, int fd) {
    AUTO_CLOSE int unused = fd;
    return mapped_file_switch(file, fd, &unused);
}

/* Another mount namespace has mounts of its own for our root and /usr. */
static bool is_on_removable_mount(const struct modules *modules, struct tracked_module *module) {
    if (text_starts_with(module->path, "/memfd:") ||
        !mount_is_removable(module->file.fd, modules->excused_mount))
        return false;
    if (!file_is_at(module->file.fd, module->path))
        return true;
    AUTO(mapped_file_close) struct mapped_file own = {.fd = file_open_as(module->path, 0)};
    return own.fd < 0 || fstat(own.fd, &own.status) != 0 ||
           !mapped_file_is_same(&own, &module->file) ||
           mount_is_removable(own.fd, modules->excused_mount) ||
           !reach_through(&module->file, file_take(&own.fd));
}

/* Copying a large file costs more than it is worth on a mount that is there to stay, as one of
 * NFS or of a data disk is, or where the file is held aside. */
static uint64_t early_copies_limit(const struct modules *modules, const struct mapped_file *file,
                                   bool is_aside) {
    if (modules->is_frugal)
        return FRUGAL_COPIES_LIMIT;
    enum mount_life life = mount_life_of(file->fd);
    return life == MOUNT_ENDS_WITH_SERVER || (life == MOUNT_PASSING && !is_aside)
               ? URGENT_COPIES_LIMIT
               : EARLY_COPIES_LIMIT;
}

/* While the process runs it pins the mount itself, but `umount` may follow its exit sooner than the
 * recorder hears of that. So the file is copied now, or else held where `umount` does not mind. */
static void spare_mount(struct modules *modules, struct tracked_module *module, uint32_t pid) {
    struct mapped_file *file = &module->file;
    uint64_t total = modules->copied_bytes + file->bytes.size;
    module->pins_mount = true;
    if (file->bytes.size <= QUICK_COPY_SIZE && total <= early_copies_limit(modules, file, true))
        start_copy(modules, module);
    if (!module->pins_mount)
        return;
    bool is_aside = reach_through(file, mount_reopen_aside(file->fd, pid));
    if (total <= early_copies_limit(modules, file, is_aside))
        start_copy(modules, module);
    modules->may_pin_mounts = true;
}

static void forget_key(struct modules *modules, struct tracked_module *module) {
    if (module->listing)
        dict_remove(&modules->by_key, TAKE(module->listing));
}

/* The module stays until a sweep, since the mappings of ended processes lead to it. */
static void abandon_file(struct modules *modules, struct tracked_module *module) {
    forget_key(modules, module);
    uncount_copy(modules, &module->file);
    module->build_id = image_build_id(module->file.image);
    module->module.image = NULL;
    module->pins_mount = false;
    mapped_file_abandon(&module->file);
}

void modules_unpin(struct modules *modules) {
    modules->may_pin_mounts = false;
    vec_for_each (item, &modules->all) {
        struct tracked_module *module = *item;
        bool is_used = module->is_mapped;
        module->is_mapped = false;
        if (module->pins_mount && !is_used && module->jit) {
            jit_symbols_write(module->jit, true);
            jit_symbols_close_files(module->jit);
            module->pins_mount = false;
        } else if (module->pins_mount && !is_used) {
            (modules_hold(modules, module) ? start_copy : abandon_file)(modules, module);
        }
        modules->may_pin_mounts |= module->pins_mount && !module->is_uncopyable;
    }
}

/* Otherwise the stacks that end in such files would be blamed on their lack of unwind tables. */
static void tell_of_limit(struct modules *modules, const struct error *problem, const char *path) {
    if (!problem || !problem->is_limit || modules->has_told_limit)
        return;
    modules->has_told_limit = true;
    AUTO_FREE char *text = string_format(
        "stacks and names may be missing in %s and later files, since %s", path, problem->message);
    writer_note(modules->writer,
                &(struct note){.code = "recorder-limit", .text = text, .hint = problem->hint});
}

/* A process may have only some 65,000 areas of memory. */
static bool can_fence(const struct modules *modules) {
    uint64_t mapped = 0;
    vec_for_each (module, &modules->all)
        mapped += (*module)->file.bytes.size;
    return mapped < UINT64_C(2) << 30;
}

void modules_trim(struct modules *modules) {
    if (!modules->is_frugal || !residency_is_high(&modules->residency))
        return;
    vec_for_each (module, &modules->all)
        file_forget_pages((*module)->file.bytes);
    if (modules->kernel_table)
        file_forget_pages(*modules->kernel_table);
    residency_settle(&modules->residency);
}

/* Where the kernel vouches for the build ID, one look serves a whole batch of mappings. */
static bool is_unchanged(struct tracked_module *module) {
    uint64_t now = clock_now();
    if (module->build_id.size && now < module->last_checked + MILLISECOND)
        return true;
    if (mapped_file_has_changed(&module->file))
        return false;
    module->last_checked = now;
    return true;
}

struct tracked_module *modules_open_file(struct modules *modules, const struct map_event *event,
                                         uint32_t parent_pid) {
    struct tracked_module **listing = listing_of(modules, MODULE_FILE, event), *module = *listing;
    /* A copy that has let go of its original cannot see that change, so it needs a build ID. */
    bool needs_look =
        module && module->file.is_copy && module->file.original_fd < 0 && !module->build_id.size;
    if (module && module->module.image && !needs_look && is_unchanged(module))
        return module;

    modules->last_opened = clock_now();
    struct mapped_file file;
    modules_trim(modules);
    struct error *problem =
        mapped_file_open(event, parent_pid, modules->is_frugal && can_fence(modules), &file);
    if (needs_look && !problem && mapped_file_is_same(&file, &module->file)) {
        mapped_file_close(&file);
        return module;
    }
    tell_of_limit(modules, problem, event->path);
    /* A file that could not be opened through one process may be within reach through the next. */
    bool reuse =
        module && !module->module.image && (problem || module->recorded_id == NOT_RECORDED);
    if (!reuse)
        module = add_listed(modules, MODULE_FILE, event->path, listing);
    free(module->problem);
    module->problem = problem ? string_copy(problem->message) : NULL;
    module->build_id = event->build_id;
    module->file = file;
    if (!problem && is_on_removable_mount(modules, module))
        spare_mount(modules, module, event->tid);
    else if (!problem)
        copy_if_fresh(modules, module);
    module->module.image = module->file.image;
    error_free(problem);
    return module;
}

struct tracked_module *modules_find_or_add(struct modules *modules, enum module_kind kind,
                                           const struct map_event *event, bool *is_new) {
    struct tracked_module **listing = listing_of(modules, kind, event);
    *is_new = !*listing;
    return *listing ?: add_listed(modules, kind, event->path, listing);
}

struct tracked_module *modules_for_mapping(struct modules *modules, const struct map_event *event,
                                           uint32_t parent_pid) {
    enum module_kind kind = strcmp(event->path, "[vdso]") == 0 ? MODULE_VDSO : MODULE_FILE;
    if (kind == MODULE_FILE && is_anonymous(event->path))
        return NULL;
    struct tracked_module *module =
        modules->origin->operations->find_module(modules->origin, modules, kind, event, parent_pid);
    /* Some JITs map their code twice, through a file in memory. */
    bool is_jit =
        !module->module.image && !module->build_id.size && text_starts_with(event->path, "/memfd:");
    return is_jit ? NULL : module;
}

uint32_t modules_record(struct modules *modules, struct tracked_module *module) {
    if (module->recorded_id != NOT_RECORDED)
        return module->recorded_id;
    const struct image *image = module->module.image;
    struct module_info info = {
        .kind = module->module.kind,
        .path = module->path,
        .identity = module->build_id,
        .problem = module->problem,
    };
    if (image) {
        info.arch = image_arch(image)->name;
        bool is_mapped = module->file.bytes.size;
        info.identity = image_identity_in_pieces(
            image, modules->is_frugal && is_mapped ? file_forget_pages : NULL);
        info.segments = *image_segments(image);
    }
    module->recorded_id = writer_module(modules->writer, &info);
    module->sampled_in = modules->recording + 1;
    if (modules->origin->operations->note_module)
        modules->origin->operations->note_module(modules->origin, module);
    if (image && module->vdso.len)
        writer_module_image(modules->writer, module->recorded_id, buffer_span(&module->vdso));
    return module->recorded_id;
}

void modules_restart(struct modules *modules, uint64_t kept) {
    modules->recording++;
    modules->oldest_kept = modules->recording > kept ? modules->recording - kept : 0;
    vec_for_each (module, &modules->all) {
        (*module)->recorded_id = NOT_RECORDED;
        if ((*module)->jit)
            jit_symbols_restart((*module)->jit);
    }
}

static void release(struct modules *modules, struct tracked_module *module) {
    forget_key(modules, module);
    vec_for_each (study, &module->studies)
        study->forget(study->facts);
    vec_free(&module->studies);
    uncount_copy(modules, &module->file);
    mapped_file_close(&module->file);
    buffer_free(&module->vdso);
    jit_symbols_free(module->jit);
    free(module->path);
    free(module->problem);
    free(module);
}

bool modules_need_sweep(const struct modules *modules) {
    return modules->all.len > FIRST_SWEEP + modules->sweep_at;
}

typedef DICT(struct tracked_module *) module_dict;

/* Programs that unpack themselves to a new place for each run would otherwise cost a file each.
 * `firsts` has the first held module of each build. */
static bool hand_over_to_twin(module_dict *firsts, struct tracked_module *module) {
    struct identity id = image_build_id(module->file.image);
    if (id.kind == IDENTITY_NONE || mapped_file_has_changed(&module->file))
        return false;
    /* The size tells a stripped copy from a whole one. */
    struct tracked_module **known = dict_insert(firsts, NULL, key_bytes(id.bytes, id.size),
                                                KEY_NUMBERS(module->file.bytes.size));
    struct tracked_module *first = *known;
    if (!first)
        *known = module;
    else if (first->sampled_in < module->sampled_in)
        first->sampled_in = module->sampled_in;
    return first;
}

void modules_sweep(struct modules *modules) {
    AUTO(dict_free) module_dict firsts = {0};
    struct rlimit open_files = {0};
    getrlimit(RLIMIT_NOFILE, &open_files);
    size_t kept = 0;
    rlim_t spare = open_files.rlim_cur / 4 < HELD_LIMIT ? open_files.rlim_cur / 4 : HELD_LIMIT;
    for (size_t i = 0; i < modules->all.len; i++) {
        struct tracked_module *module = modules->all.items[i];
        bool held = !module->is_mapped && spare && modules_hold(modules, module) &&
                    !(modules->holds_one_per_build && hand_over_to_twin(&firsts, module));
        spare -= held;
        if (module->is_mapped || held) {
            module->is_mapped = false;
            modules->all.items[kept++] = module;
            continue;
        }
        if (module->jit)
            jit_symbols_write(module->jit, true);
        release(modules, module);
    }
    modules->all.len = kept;
    modules->sweep_at = kept + kept / 4;
}

void modules_free(struct modules *modules) {
    vec_for_each (module, &modules->all)
        release(modules, *module);
    vec_free(&modules->all);
    dict_free(&modules->by_key);
    residency_free(&modules->residency);
}
