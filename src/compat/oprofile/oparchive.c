#include "base/clock.h"
#include "base/file.h"
#include "base/file_rights.h"
#include "base/staged_file.h"
#include "compat/oprofile/code_store.h"
#include "compat/oprofile/printing.h"
#include "compat/oprofile/session_dir.h"
#include "compat/oprofile/tool.h"
#include "symbols/find/module_files.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct settings {
    struct tool_settings tool;
    struct reader_options reader;
    const char *output;
    bool lists;
};

#define AT(field) offsetof(struct settings, field)

static const struct command_option options[] = {
    {'o', "output-directory", "DIR", "where to put the archive", option_text, AT(output)},
    {'l', "list-files", NULL, "only list the files that it would hold", option_flag, AT(lists)},
    {'x', "exclude-dependent", NULL, "leave out an application's libraries", option_flag,
     AT(reader.exclude_dependent)},
    {0},
};

struct archiver {
    struct invocation *call;
    const struct settings *settings;
    const struct sample_set *set;
    struct interner done; /* paths within the archive */
};

static bool has_content(const char *path, struct span content) {
    AUTO_CLOSE int fd = file_open_regular(path);
    AUTO(file_unmap) struct span old = {0};
    if (fd >= 0)
        error_free(file_map(fd, &old));
    return fd >= 0 && old.size == content.size &&
           (!old.size || memcmp(old.data, content.data, old.size) == 0);
}

/* A file as it was when it was checked. Its path may lead elsewhere by now. */
struct original {
    const char *path;
    struct span content;
    uint32_t owner, mode;
    struct timespec changed;
};

/* Never replaces a file. The folders are private, as those of the original may have been. */
static struct error *write_copy(const struct original *from, const char *to) {
    struct error *err = folder_make_for(to, 0700);
    if (err || has_content(to, from->content))
        return err;
    struct stat status;
    if (lstat(to, &status) == 0)
        return error_hint(error_new("%s exists and differs from %s", to, from->path),
                          "a new --output-directory");
    AUTO(staged_file_close) struct staged_file file = {0};
    if (staged_file_open(&file, to) && file_write_all(file.fd, from->content)) {
        /* Whether a source file is newer than its binary is judged by this time, and with whose
         * rights root opens it by the owner, which only root can keep. */
        futimens(file.fd, (struct timespec[]){from->changed, from->changed});
        (void)!fchown(file.fd, from->owner, (gid_t)-1);
        fchmod(file.fd, from->mode & (from->mode & S_IROTH ? 0755 : 0700));
        if (staged_file_publish(&file, to))
            return NULL;
    }
    return error_hint(error_errno(errno, "cannot write %s", to), "another --output-directory");
}

static struct error *add_file(struct archiver *archiver, const struct original *from,
                              const char *place) {
    size_t before = archiver->done.strings.len;
    if (intern(&archiver->done, place) < before)
        return NULL;
    if (archiver->settings->lists) {
        print_line_safely(stdout, "%s", from->path);
        return NULL;
    }
    AUTO_FREE char *to = path_beneath(archiver->settings->output, place);
    return write_copy(from, to);
}

static struct error *add_elf_file(struct archiver *archiver, const struct elf_file *file,
                                  const char *place) {
    if (!file->mapped)
        return NULL; /* the recording itself holds it */
    struct timespec changed = {(time_t)(file->changed_ns / SECOND),
                               (long)(file->changed_ns % SECOND)};
    return add_file(archiver,
                    &(struct original){file->path, file->bytes, file->owner, file->mode, changed},
                    place);
}

static struct error *add_module(struct archiver *archiver, struct code_store *store,
                                const struct op_symbol *symbol) {
    const struct module_info *module = &symbol_module(archiver->set, symbol)->info;
    if (module->kind != MODULE_FILE && module->kind != MODULE_KERNEL)
        return NULL;
    const struct module_files *files = module_symbols_files(code_store_open(store, symbol->module));
    if (!files->binary && module->kind == MODULE_FILE)
        console_warn(&archiver->call->console, "--image-path with the build that ran",
                     "%s is gone or has changed, and is left out; the archive still has its names "
                     "and its hot code",
                     module->path);
    const struct elf_file *found[] = {files->binary, files->symbols, files->dwarf,
                                      files->supplement};
    struct error *err = NULL;
    for (size_t i = 0; !err && i < ARRAY_LEN(found); i++)
        if (found[i] && (i == 0 || found[i] != files->binary))
            err = add_elf_file(archiver, found[i],
                               i || module->kind == MODULE_KERNEL ? found[i]->path : module->path);
    return err;
}

static struct error *add_binaries(struct archiver *archiver) {
    const struct sample_set *set = archiver->set;
    AUTO(code_store_free) struct code_store store = {set};
    AUTO_FREE bool *is_done = memory_new(set->sessions.profile->modules.len, sizeof *is_done);
    struct error *err = NULL;
    vec_for_each (hit, &set->hits) {
        const struct op_symbol *symbol = symbol_at_site(set, hit->site);
        if (!err && !is_done[symbol->module])
            err = add_module(archiver, &store, symbol);
        is_done[symbol->module] = true;
    }
    return err;
}

/* `path` lies in a session, whose name is kept. */
static struct error *add_session_file(struct archiver *archiver, const char *path) {
    AUTO_FREE char *session = string_copy_n(path, (size_t)(path_base(path) - path) - 1);
    AUTO_FREE char *place =
        string_format(SYSTEM_SESSION_DIR "/samples/%s/%s", path_base(session), path_base(path));
    AUTO_CLOSE int fd = file_open_as(path, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_hint(error_errno(errno, "cannot read %s", path),
                          "replace it with a regular file, if it is another user's link");
    AUTO(file_unmap) struct span content = {0};
    struct error *err = file_map(fd, &content);
    struct original original = {path, content, status.st_uid, status.st_mode, status.st_mtim};
    return err ? err : add_file(archiver, &original, place);
}

static struct error *run_oparchive(struct invocation *call) {
    const struct settings *settings = call->settings;
    if (!settings->output && !settings->lists)
        return usage_error("give --output-directory, or --list-files");
    AUTO(sample_set_free) struct sample_set set = {0};
    struct error *err = sample_set_of_words(call, &settings->reader, "session-dir", &set);
    if (err)
        return err;
    struct archiver archiver = {call, settings, &set};
    vec_for_each (input, &set.sessions.profile->inputs) {
        AUTO_FREE char *setup = session_setup_path(input->path);
        err = err ? err : add_session_file(&archiver, input->path);
        if (!err && access(setup, F_OK) == 0)
            err = add_session_file(&archiver, setup);
    }
    err = err ? err : add_binaries(&archiver);
    interner_free(&archiver.done);
    if (!err && set.samples < set.sessions.profile->samples.len)
        tool_note(call, "the choice narrows only the binaries: the recordings are copied whole, "
                        "with all their samples");
    return err;
}

const struct tool oparchive_tool = {{
    .name = "oparchive",
    .summary = "copy an OProfile session with its binaries",
    .usage = "--output-directory DIR [OPTIONS] [SPECIFICATION...]",
    .description = "Copies samples, binaries and debug files. " SPECIFICATION_HELP,
    .examples = "oparchive -o /tmp/before && opreport archive:/tmp/before",
    .groups = (const struct option_group[]){{"Options", options},
                                            {"Session", session_dir_options, AT(reader)},
                                            {"General", tool_options},
                                            {0}},
    .settings_size = sizeof(struct settings),
    .run = run_oparchive,
}};
