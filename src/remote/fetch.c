#include "remote/fetch.h"

#include "base/file.h"
#include "base/staged_file.h"
#include "base/text.h"
#include "symbols/find/fetched_files.h"
#include "symbols/find/module_files.h"
#include "symbols/find/search_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define BINARY_LIMIT (UINT64_C(2) << 30)
#define DEBUG_FILE_LIMIT (UINT64_C(256) << 20)
#define TOTAL_LIMIT (UINT64_C(8) << 30)
#define COPY_IT "copy it here, and give its folder to `scorch resolve --symbols`"

struct fetcher {
    struct remote *remote;
    const struct resolve_options *options;
    struct fetch_result *result;
    uint64_t allowance; /* bytes */
    unsigned signals_before;
    bool has_given_up;
    struct error *loss;
};

struct wanted_file {
    const struct recorded_module *module;
    bool is_debug_file;
    const struct interner *paths; /* on the target */
};

static void ask(struct remote *remote, const struct wanted_file *request, uint64_t limit, int fd) {
    AUTO(buffer_free) struct buffer body = {0};
    buffer_add_uleb(&body, limit);
    buffer_add_uleb(&body, request->is_debug_file ? NO_MODULE : request->module->id);
    vec_for_each (path, &request->paths->strings)
        if (strlen(*path) < PATH_MAX)
            message_add_string(&body, *path);
    link_send(&remote->link, MESSAGE_FETCH, buffer_span(&body));
    remote->news.wanted_file = fd;
    remote->news.file_limit = limit;
    remote->news.file_size = 0;
}

/* False if the transfer was cut short. */
static bool await_file(struct fetcher *fetcher, const char *name) {
    struct remote *remote = fetcher->remote;
    struct stream *stream = &remote->link.streams[STREAM_FILE];
    AUTO_FREE char *activity = string_format("fetching %s", name);
    while (remote->news.wanted_file >= 0 || stream->role != STREAM_CLOSED) {
        if (remote->signals_seen != fetcher->signals_before && stream->role != STREAM_CLOSED) {
            link_refuse(&remote->link, STREAM_FILE);
            return false;
        }
        if ((fetcher->loss = remote_step(remote)))
            return false;
        if (stream->role != STREAM_CLOSED)
            progress_show(&fetcher->options->progress, activity, stream->carried,
                          remote->news.file_size);
    }
    return true;
}

static bool has_identity(int fd, const char *path, const struct identity *wanted) {
    struct elf_file *file = NULL;
    struct image *image = NULL;
    error_free(elf_file_open(fd, path, &file));
    struct identity found = file ? elf_file_build_id(file) : (struct identity){0};
    if (file && found.kind == IDENTITY_NONE)
        error_free(image_open(file->bytes, &image));
    if (image) {
        found = image_identity(image);
        image_close(image);
    }
    elf_file_close(file);
    return identity_equal(&found, wanted);
}

static struct error *cannot_keep(struct fetcher *fetcher, const char *path, int cause) {
    fetcher->has_given_up = true;
    return error_hint(error_errno(cause, "cannot write %s", path),
                      "set XDG_CACHE_HOME to a folder of your own that has room");
}

/* NULL also where there is nothing to tell: most binaries have no debug file. */
static struct error *receive(struct fetcher *fetcher, const struct wanted_file *request,
                             struct staged_file *file, const char *path) {
    struct remote *remote = fetcher->remote;
    const struct module_info *module = &request->module->info;
    uint64_t limit = request->is_debug_file ? DEBUG_FILE_LIMIT : BINARY_LIMIT;
    limit = limit < fetcher->allowance ? limit : fetcher->allowance;
    int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return cannot_keep(fetcher, path, errno);
    ask(remote, request, limit, copy);
    if (!await_file(fetcher, path_base(module->path))) {
        fetcher->has_given_up = true;
        return fetcher->loss ? NULL : error_hint(error_new("interrupted"), COPY_IT);
    }
    uint64_t size = remote->news.file_size;
    if (!size)
        return request->is_debug_file ? NULL : error_new("it is no longer on the target");
    if (size > limit)
        return error_hint(error_new("it has %s, and the limit is %s", text_byte_size(size).text,
                                    text_byte_size(limit).text),
                          COPY_IT);
    fetcher->allowance -= size;
    int write_error = remote->link.streams[STREAM_FILE].write_error;
    if (write_error)
        return cannot_keep(fetcher, path, write_error);
    if (!has_identity(file->fd, path, &module->identity))
        return error_hint(error_new("the target's file is not the build that was recorded"),
                          "scorch resolve --symbols FOLDER_WITH_THAT_BUILD");
    if (!staged_file_publish(file, path))
        return cannot_keep(fetcher, path, errno);
    fetcher->result->files++;
    fetcher->result->bytes += size;
    return NULL;
}

static struct error *fetch_into_cache(struct fetcher *fetcher, const struct wanted_file *request) {
    AUTO_FREE char *path =
        fetched_file_path(&request->module->info.identity, request->is_debug_file);
    if (!path)
        return cannot_keep(fetcher, "Scorch's cache", EACCES);
    AUTO_FREE char *folder = string_copy_n(path, (size_t)(path_base(path) - path));
    mkdir(folder, 0700);
    AUTO(staged_file_close) struct staged_file file = {0};
    return staged_file_open(&file, path) ? receive(fetcher, request, &file, path)
                                         : cannot_keep(fetcher, path, errno);
}

static void fetch(struct fetcher *fetcher, const struct wanted_file *request) {
    struct error *err = fetcher->has_given_up ? NULL : fetch_into_cache(fetcher, request);
    if (err)
        vec_push(&fetcher->result->problems,
                 error_wrap(err, "cannot fetch %s%s",
                            request->is_debug_file ? "the debug file of " : "",
                            request->module->info.path));
}

static void fetch_for_module(struct fetcher *fetcher, const struct recorded_module *module) {
    AUTO(module_files_close) struct module_files here;
    module_files_find(&here, module, fetcher->options, NULL);
    if (!here.binary) {
        AUTO(interner_free) struct interner paths = {0};
        intern(&paths, module->info.path);
        fetch(fetcher, &(struct wanted_file){module, false, &paths});
        module_files_close(&here);
        module_files_find(&here, module, fetcher->options, NULL);
    }
    if (here.dwarf || module->info.identity.kind != IDENTITY_BUILD_ID)
        return;
    struct cursor link = cursor_of(
        here.binary ? elf_file_section_bytes(here.binary, ".gnu_debuglink") : (struct span){0});
    const char *name = cursor_string(&link);
    AUTO(interner_free) struct interner paths = {0};
    search_paths_of_debug_file(&module->info, &(struct resolve_options){0}, *name ? name : NULL,
                               &paths);
    fetch(fetcher, &(struct wanted_file){module, true, &paths});
}

struct error *fetch_missing_files(struct remote *remote, const struct recording *recording,
                                  const struct resolve_options *options,
                                  struct fetch_result *result) {
    struct fetcher fetcher = {remote, options, result, TOTAL_LIMIT, remote->signals_seen};
    vec_for_each (module, &recording->modules)
        if (!fetcher.has_given_up && module->info.kind == MODULE_FILE &&
            module->info.identity.kind != IDENTITY_NONE)
            fetch_for_module(&fetcher, module);
    return fetcher.loss;
}

void fetch_result_free(struct fetch_result *result) {
    vec_for_each (problem, &result->problems)
        error_free(*problem);
    vec_free(&result->problems);
}
