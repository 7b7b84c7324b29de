#include "symbols/find/module_files.h"

#include "base/file.h"
#include "base/file_rights.h"
#include "symbols/find/search_paths.h"

#include <errno.h>
#include <libdeflate.h>
#include <unistd.h>

struct debug_link {
    const char *name; /* NULL if there is none */
    uint32_t crc;
};

static struct debug_link debug_link_of(const struct elf_file *binary) {
    struct cursor in =
        cursor_of(binary ? elf_file_section_bytes(binary, ".gnu_debuglink") : (struct span){0});
    struct debug_link link = {.name = cursor_string(&in)};
    cursor_skip(&in, -(strlen(link.name) + 1) & 3);
    link.crc = cursor_u32(&in);
    return in.failed ? (struct debug_link){0} : link;
}

static struct identity identity_of(const struct elf_file *file) {
    struct identity identity = elf_file_build_id(file);
    if (identity.kind != IDENTITY_NONE)
        return identity;
    struct image *image;
    struct error *error = image_open(file->bytes, &image);
    if (error) {
        error_free(error);
        return identity;
    }
    identity = image_identity(image);
    image_close(image);
    return identity;
}

static bool matches(const struct module_files *files, const struct elf_file *file) {
    const struct module_info *module = &files->module->info;
    struct debug_link link = debug_link_of(files->binary);
    if (module->identity.kind == IDENTITY_HASH && link.name &&
        libdeflate_crc32(0, file->bytes.data, file->bytes.size) == link.crc)
        return true;
    struct identity identity = identity_of(file);
    /* A different file at the same path is a rebuild, whose names may differ even if its code does
     * not. Anywhere else, it is the copy that the recorded one was stripped from. */
    return strcmp(file->path, module->path) == 0 ? identity_equal(&identity, &module->identity)
                                                 : identity_same_code(&identity, &module->identity);
}

/* A debug file keeps the headers of the code's sections, without their content. */
static bool has_code(const struct elf_file *file) {
    vec_for_each (section, &file->sections)
        if ((section->header.sh_flags & SHF_EXECINSTR) && section->header.sh_type == SHT_NOBITS)
            return false;
    return true;
}

/* Takes the matching `file` for each role that it can fill, or closes it. */
static void take(struct module_files *files, struct elf_file *file) {
    bool needed = false;
    if (!files->binary && has_code(file))
        needed = (files->binary = file);
    if (!files->symbols && elf_file_section_of_type(file, SHT_SYMTAB))
        needed = (files->symbols = file);
    if (!files->dwarf && elf_file_section(file, ".debug_info"))
        needed = (files->dwarf = file);
    if (file->damaged && !files->debug_problem)
        files->debug_problem = string_format("%s is damaged or cut short", file->path);
    if (needed)
        vec_push(&files->opened, file);
    else
        elf_file_close(file);
}

/* Keeps the first problem. `problem` may be NULL. */
__attribute__((format(printf, 2, 3))) static void complain(char **problem, const char *format,
                                                           ...) {
    if (!problem || *problem)
        return;
    *problem = FORMATTED(format);
}

static struct elf_file *unless_failed(struct error *error, struct elf_file *const *file,
                                      const char *path, char **problem) {
    if (!error)
        return *file;
    complain(problem, "cannot read %s: %s", path, error->message);
    error_free(error);
    return NULL;
}

/* What the recorder lends, it has recorded itself, whoever owns the recording. */
static uint32_t namer_of_recording(const struct module_files *files) {
    return files->module->held_fd >= 0 ? 0 : files->module->namer;
}

uint64_t module_files_namer(const struct module_files *files) {
    if (namer_of_recording(files))
        return namer_of_recording(files);
    vec_for_each (file, &files->opened) {
        if ((*file)->owner)
            return (*file)->owner;
        if (*file == files->binary && !(*file)->mapped)
            return OWNER_UNKNOWN; /* the recording holds it, so no owner vouches for it */
    }
    return 0;
}

/* Takes over `opened`, which is -1 with errno set if the path did not open. */
static struct elf_file *read_opened(int opened, const char *path, char **problem) {
    AUTO_CLOSE int fd = opened;
    struct elf_file *file = NULL;
    if (fd >= 0)
        return unless_failed(elf_file_open(fd, path, &file), &file, path, problem);
    if (errno == EINVAL)
        complain(problem, "cannot read %s: not a regular file", path);
    else if (errno != ENOENT && errno != ENOTDIR && errno != EISDIR && errno != ENAMETOOLONG)
        return unless_failed(error_errno(errno, "it does not open"), &file, path, problem);
    return NULL;
}

static struct elf_file *open_path(const struct module_files *files, const char *path,
                                  char **problem) {
    bool is_cached = search_paths_is_cached_debug_file(path, &files->module->info.identity);
    uint64_t namer = is_cached ? namer_of_recording(files) : module_files_namer(files);
    int fd = search_paths_open(path, namer, files->options);
    if (fd >= 0 || errno != EACCES || geteuid() != 0)
        return read_opened(fd, path, problem);
    complain(problem,
             "cannot read %s with the rights of the user who named it, the owner of the "
             "recording, the binary or a link; --symbols gives root's",
             path);
    return NULL;
}

static void consider(struct module_files *files, struct elf_file *file, char **problem) {
    if (file && matches(files, file)) {
        take(files, file);
    } else if (file) {
        complain(problem, "%s is not the build that was recorded", file->path);
        elf_file_close(file);
    }
}

static bool has_all(const struct module_files *files) {
    return files->binary && files->dwarf;
}

/* Goes on from the `*tried`th path. */
static void consider_paths(struct module_files *files, const struct interner *paths, size_t *tried,
                           char **problem) {
    for (; *tried < paths->strings.len && !has_all(files); ++*tried) {
        const char *path = paths->strings.items[*tried];
        /* Once a copy was found under --sysroot, this machine's own file is expected to differ. */
        char **told = files->binary && strcmp(path, files->module->info.path) == 0 ? NULL : problem;
        consider(files, open_path(files, path, told), told);
    }
}

static void consider_recorded(struct module_files *files) {
    const struct recorded_module *module = files->module;
    const char *path = module->info.path;
    struct elf_file *file = NULL;
    struct error *error = NULL;
    if (module->image.size)
        error = elf_file_parse(module->image, path, &file);
    else if (module->held_fd >= 0)
        error = elf_file_open(module->held_fd, path, &file);
    consider(files, unless_failed(error, &file, path, &files->binary_problem),
             &files->binary_problem);
}

static void search(struct module_files *files) {
    const struct module_info *module = &files->module->info;
    AUTO(interner_free) struct interner paths = {0};
    size_t tried = 0;
    consider_recorded(files);
    if (files->binary)
        tried = intern(&paths, module->path) + 1;
    search_paths_of_binary(module, files->options, &paths);
    consider_paths(files, &paths, &tried, &files->binary_problem);
    search_paths_of_debug_file(module, files->options, debug_link_of(files->binary).name, &paths);
    consider_paths(files, &paths, &tried, &files->debug_problem);
    if (!has_all(files))
        search_paths_below_folders(module, files->options, &paths);
    consider_paths(files, &paths, &tried, NULL);
}

static struct elf_file *download(struct module_files *files, struct debug_server *server,
                                 enum download kind, const struct identity *id) {
    AUTO_FREE char *path = NULL;
    struct error *error =
        debug_server_fetch(server, kind, id, path_base(files->module->info.path), &path);
    if (error)
        complain(&files->debug_problem, "%s", error->message);
    error_free(error);
    return path ? read_opened(file_open_regular(path), path, &files->debug_problem) : NULL;
}

static void ask_server(struct module_files *files, struct debug_server *server) {
    const struct identity *id = &files->module->info.identity;
    if (!files->dwarf)
        consider(files, download(files, server, DOWNLOAD_DEBUG_FILE, id), &files->debug_problem);
    if (!files->binary)
        consider(files, download(files, server, DOWNLOAD_BINARY, id), &files->binary_problem);
}

/* The name and identity in DWARF 5's .debug_sup, or else in GNU's link. NULL if it has neither. */
static const char *read_supplement_link(const struct elf_file *file, struct identity *id) {
    struct span standard = elf_file_section_bytes(file, ".debug_sup");
    struct cursor in = standard.size ? cursor_at(standard, 3)
                                     : cursor_of(elf_file_section_bytes(file, ".gnu_debugaltlink"));
    const char *name = cursor_string(&in);
    struct span bytes = standard.size ? cursor_blob(&in) : cursor_take(&in, in.left);
    if (!bytes.size || bytes.size > sizeof id->bytes)
        return NULL;
    *id = (struct identity){.kind = IDENTITY_BUILD_ID, .size = (uint8_t)bytes.size};
    memcpy(id->bytes, bytes.data, bytes.size);
    return name;
}

static bool take_supplement(struct module_files *files, struct elf_file *file,
                            const struct identity *id) {
    struct identity found = file ? elf_file_build_id(file) : (struct identity){0};
    if (file && found.kind == IDENTITY_NONE)
        read_supplement_link(file, &found);
    if (!identity_equal(&found, id)) {
        elf_file_close(file);
        return false;
    }
    files->supplement = file;
    vec_push(&files->opened, file);
    return true;
}

static void find_supplement(struct module_files *files, struct debug_server *server) {
    struct identity id;
    const char *name = read_supplement_link(files->dwarf, &id);
    files->supplement_name = name ? name : "the shared file";
    if (!name)
        return;
    AUTO(interner_free) struct interner paths = {0};
    search_paths_of_supplement(files->dwarf->path, files->supplement_name, &id, files->options,
                               &paths);
    vec_for_each (path, &paths.strings)
        if (take_supplement(files, open_path(files, *path, NULL), &id))
            return;
    take_supplement(files, download(files, server, DOWNLOAD_DEBUG_FILE, &id), &id);
}

static void find_mini_debug_info(struct module_files *files) {
    if (!elf_file_section(files->binary, ".gnu_debugdata"))
        return;
    AUTO_FREE char *name = string_format("%s (.gnu_debugdata)", files->binary->path);
    struct elf_file *file = NULL;
    struct error *error =
        elf_file_parse(elf_file_section_bytes(files->binary, ".gnu_debugdata"), name, &file);
    files->mini = unless_failed(error, &file, name, &files->debug_problem);
    if (files->mini)
        vec_push(&files->opened, file);
}

void module_files_find(struct module_files *files, const struct recorded_module *module,
                       const struct resolve_options *options, struct debug_server *server) {
    *files = (struct module_files){.module = module, .options = options};
    enum module_kind kind = module->info.kind;
    if (kind == MODULE_KERNEL && options->vmlinux) {
        if (module->info.identity.kind == IDENTITY_NONE)
            complain(&files->binary_problem,
                     "the kernel's build ID was not recorded, so %s cannot "
                     "be checked against it",
                     options->vmlinux);
        else
            consider(files,
                     read_opened(file_open_as(options->vmlinux, 0), options->vmlinux,
                                 &files->binary_problem),
                     &files->binary_problem);
    } else if ((kind == MODULE_FILE || kind == MODULE_VDSO) &&
               module->info.identity.kind != IDENTITY_NONE) {
        search(files);
        if (kind == MODULE_FILE)
            ask_server(files, server);
    }
    if (files->dwarf)
        find_supplement(files, server);
    if (files->binary && !files->symbols)
        find_mini_debug_info(files);
}

bool module_files_find_split(struct module_files *files, const char *folder, const char *name,
                             bool (*take_split)(void *context, const struct elf_file *file),
                             void *context) {
    AUTO_VEC string_vec beside = {0};
    vec_push(&beside, files->module->info.path);
    vec_push(&beside, files->dwarf->path);
    AUTO(interner_free) struct interner paths = {0};
    search_paths_of_split_unit(&beside, folder, name, files->options, &paths);
    vec_for_each (path, &paths.strings) {
        struct elf_file *file = NULL;
        vec_for_each (opened, &files->opened)
            file = strcmp((*opened)->path, *path) == 0 ? *opened : file;
        if (!file && (file = open_path(files, *path, NULL)))
            vec_push(&files->opened, file);
        if (file && elf_file_section(file, ".debug_info.dwo") && take_split(context, file))
            return true;
    }
    return false;
}

void module_files_close(struct module_files *files) {
    while (files->opened.len)
        elf_file_close(files->opened.items[--files->opened.len]);
    vec_free(&files->opened);
    free(files->binary_problem);
    free(files->debug_problem);
}
