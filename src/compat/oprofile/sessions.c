#include "compat/oprofile/sessions.h"

#include "base/file.h"
#include "base/file_rights.h"
#include "base/text.h"
#include "compat/oprofile/daemon.h"
#include "compat/oprofile/lists.h"
#include "compat/oprofile/session_dir.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct error *no_sample_files(void) {
    return error_new("no sample files found: profile specification too strict ?");
}

static char *choose_dir(const struct reader_options *reader, const char *archive,
                        const char *role) {
    if (archive)
        return string_format("%s" SYSTEM_SESSION_DIR, archive);
    if (reader->session_dir)
        return path_absolute(reader->session_dir);
    char *dir =
        path_absolute(is_folder(LOCAL_SESSION_DIR) ? LOCAL_SESSION_DIR : SYSTEM_SESSION_DIR);
    AUTO_FREE char *line = role ? string_format("%s/samples/ for %s", dir, role) : NULL;
    if (line)
        text_print_message(stderr, "Using ", line, NULL);
    return dir;
}

static struct error *list_session(struct invocation *call, const char *dir, const char *name,
                                  struct arena *arena, string_vec *recordings) {
    AUTO_FREE char *given = *name == '.' || *name == '/'
                                ? string_copy(name)
                                : string_format("%s/samples/%s", dir, name);
    AUTO_FREE char *session = path_absolute(given);
    if (access(session, R_OK | X_OK) != 0 && errno == EACCES)
        return error_hint(error_errno(errno, "cannot read %s", session), "as the user who made it");
    session_warn_of_old_files(&call->console, session);
    if (daemon_samples_into(session))
        console_warn(&call->console, "opcontrol --dump",
                     "the daemon is running; what it has sampled since the last dump is left out");
    AUTO_VEC string_vec found = {0};
    session_list(session, arena, &found);
    vec_for_each (path, &found)
        if (!list_has(recordings, *path))
            vec_push(recordings, *path);
    if (found.len)
        return NULL;
    return error_hint(no_sample_files(), "%s %s; record with operf, or give --session-dir", session,
                      is_folder(session) ? "holds no recording" : "does not exist");
}

static struct span build_key(const struct recorded_module *module) {
    return key_bytes(module->info.identity.bytes, module->info.identity.size);
}

/* The profile keeps only the first recording's names of a module that several share. */
static void keep_extents(struct sessions *sessions, const struct recorded_module *module) {
    const struct names *names = module->names;
    struct map *extents = dict_insert(&sessions->extents, NULL, build_key(module));
    vec_for_each (named, &names->offsets) {
        const struct place *outer =
            &names->places.items[named->first_place + named->place_count - 1];
        const struct named_function *function = &names->functions.items[outer->function];
        if (!function->size)
            continue;
        struct code_range *extent = arena_new(&sessions->arena, sizeof *extent);
        *extent = (struct code_range){function->start, function->start + function->size};
        map_insert(extents, offset_key(named->offset), NULL)->pointer = extent;
    }
}

struct code_range sessions_function_at(const struct sessions *sessions,
                                       const struct recorded_module *module, uint64_t offset) {
    const struct map *extents = dict_find(&sessions->extents, build_key(module));
    const struct code_range *extent = extents ? map_pointer(extents, offset_key(offset)) : NULL;
    return extent ? *extent : (struct code_range){0};
}

/* For the owner of the setup, who chose its path. */
static bool has_readable_vmlinux(const struct setup *setup, const char *setup_path) {
    struct stat status;
    if (!setup_vmlinux(setup) || lstat(setup_path, &status) != 0)
        return false;
    AUTO_CLOSE int fd = file_open_as(setup->kernel, file_namer(status.st_uid));
    return fd >= 0;
}

static struct error *read_recording(struct sessions *sessions, const char *path) {
    struct recording *recording;
    struct error *err = recording_open(path, &recording);
    if (err && err->errno_value == EACCES)
        error_hint(err, "as the user who made it, such as with sudo");
    if (err)
        return error_wrap(err, "cannot read %s", path);
    vec_push(&sessions->setups, (struct setup){0});
    struct setup *setup = vec_last(&sessions->setups);
    AUTO_FREE char *setup_path = session_setup_path(path);
    /* A recording that `scorch record` made may be put into a session. */
    if (access(setup_path, F_OK) != 0 && errno == ENOENT)
        *setup = (struct setup){.separate = SEPARATE_LIBRARY | SEPARATE_KERNEL,
                                .callgraph = STACK_DEPTH_LIMIT};
    else
        err = setup_read(setup_path, setup);
    if (err) {
        recording_free(recording);
        return error_hint(err, "remove it, to read the recording with operf's defaults");
    }
    if (!sessions->search.vmlinux && has_readable_vmlinux(setup, setup_path))
        sessions->search.vmlinux = setup->kernel;
    resolve(recording, &sessions->search);
    vec_for_each (module, &recording->modules)
        keep_extents(sessions, module);
    err = profile_add(sessions->profile, recording, path);
    return err ? error_wrap(err, "cannot add %s", path) : NULL;
}

static struct error *plan_search(const struct reader_options *reader, const char *archive,
                                 struct sessions *sessions) {
    struct resolve_options *search = &sessions->search;
    lists_split(&reader->image_paths, &sessions->arena, &search->symbol_folders);
    search->sysroot = reader->root ? reader->root : archive;
    search->again = reader->root || reader->image_paths.len;
    if (reader->root && !is_folder(reader->root))
        return usage_error("--root: %s is not a folder", reader->root);
    vec_for_each (folder, &search->symbol_folders)
        if (!is_folder(*folder))
            return usage_error("--image-path: %s is not a folder", *folder);
    return NULL;
}

struct error *sessions_read(struct invocation *call, const struct reader_options *reader,
                            const struct profile_spec *spec, const char *role,
                            struct sessions *sessions) {
    const char *archive = spec->values[TAG_ARCHIVE].len ? spec->values[TAG_ARCHIVE].items[0] : NULL;
    AUTO_FREE char *dir = choose_dir(reader, archive, role);
    const string_vec current = {(const char *[]){"current"}, 1};
    AUTO_VEC string_vec recordings = {0};
    struct error *err = plan_search(reader, archive, sessions);
    vec_for_each (name, spec->values[TAG_SESSION].len ? &spec->values[TAG_SESSION] : &current)
        if (!err && !list_has(&spec->values[TAG_SESSION_EXCLUDE], *name))
            err = list_session(call, dir, *name, &sessions->arena, &recordings);
    if (!err && !recordings.len)
        return error_hint(no_sample_files(), "session-exclude: leaves no session");
    sessions->profile = profile_new();
    sessions->search.progress = console_progress(&call->console);
    vec_for_each (path, &recordings)
        err = err ? err : read_recording(sessions, *path);
    profile_finish(sessions->profile);
    console_clear_status(&call->console);
    return err;
}

void sessions_free(struct sessions *sessions) {
    if (sessions->profile)
        profile_free(sessions->profile);
    vec_for_each (setup, &sessions->setups)
        setup_free(setup);
    vec_free(&sessions->setups);
    vec_free(&sessions->search.symbol_folders);
    for (struct map *extents = NULL; (extents = dict_next(&sessions->extents, extents));)
        map_free(extents);
    dict_free(&sessions->extents);
    arena_free(&sessions->arena);
}
