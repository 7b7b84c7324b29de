#include "symbols/source/file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/find/search_paths.h"
#include "symbols/source/cache.h"
#include "symbols/source/check.h"
#include "symbols/source/places.h"

#include <errno.h>
#include <md5.h>
#include <sys/stat.h>
#include <unistd.h>

struct source_file {
    struct buffer content;
    struct source_text text;
    enum source_state state;
    uint64_t hash;
};

static void source_file_free(struct source_file *file) {
    buffer_free(&file->content);
    source_text_free(&file->text);
}

/* What counts is the name of the file itself, not that of a link to it. */
static bool is_named_as_source(const char *path, bool is_script, const struct stat *opened) {
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat named;
    return real && (is_script ? source_has_script_name(real) : source_has_source_name(real)) &&
           lstat(real, &named) == 0 && named.st_dev == opened->st_dev &&
           named.st_ino == opened->st_ino;
}

static enum source_state state_of(const struct source_requests *requests,
                                  const struct source_request *request, struct span content,
                                  const struct stat *status) {
    if (request->has_checksum) {
        MD5_CTX context;
        uint8_t md5[MD5_DIGEST_LENGTH];
        MD5Init(&context);
        MD5Update(&context, content.data, content.size);
        MD5Final(md5, &context);
        return memcmp(md5, request->md5, sizeof md5) == 0 ? SOURCE_VERIFIED : SOURCE_DIFFERENT;
    }
    uint64_t modified =
        (uint64_t)status->st_mtim.tv_sec * SECOND + (uint64_t)status->st_mtim.tv_nsec;
    return requests->built && modified > requests->built ? SOURCE_NEWER : SOURCE_PLAUSIBLE;
}

/* Raises `*problem` to the most telling one so far. */
static bool refuse(enum source_problem *problem, enum source_problem found) {
    *problem = found > *problem ? found : *problem;
    return false;
}

/* Reads a file that passes every check except that of its declarations. */
static bool load(const struct source_requests *requests, const struct source_request *request,
                 const struct resolve_options *options, const char *path, struct source_file *file,
                 enum source_problem *problem) {
    AUTO_CLOSE int fd = search_paths_open(path, requests->owner, options);
    if (fd < 0 && (errno == EINVAL || errno == EISDIR))
        return refuse(problem, SOURCE_NOT_SOURCE);
    if (fd < 0)
        return refuse(problem,
                      errno == EACCES || errno == EPERM ? SOURCE_UNREADABLE : SOURCE_MISSING);
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_size <= 0 || status.st_size > SOURCE_SIZE_LIMIT)
        return refuse(problem, SOURCE_NOT_SOURCE);
    bool is_named = is_named_as_source(path, request->is_script, &status);
    if ((!is_named && !request->has_checksum) ||
        !file_read_fd(fd, SOURCE_SIZE_LIMIT, &file->content) ||
        !source_is_text(buffer_span(&file->content)))
        return refuse(problem, SOURCE_NOT_SOURCE);
    if (request->is_script && !strchr(path_base(path), '.') &&
        !text_starts_with(buffer_string(&file->content), "#!"))
        return refuse(problem, SOURCE_NOT_SOURCE);
    struct span content = buffer_span(&file->content);
    file->state = state_of(requests, request, content, &status);
    if (!is_named && file->state != SOURCE_VERIFIED)
        return refuse(problem, SOURCE_NOT_SOURCE);
    file->hash = hash_bytes(content.data, content.size, 0);
    file->text = source_text_split(content, source_lone_cr_ends_line(request->path));
    if (file->text.starts.len < request->last_line && file->state != SOURCE_VERIFIED)
        return refuse(problem, SOURCE_UNLIKE);
    return true;
}

static bool load_cached(const struct source *recorded, struct source_file *file) {
    if (!recorded || !source_cache_get(recorded, &file->content))
        return false;
    file->state = recorded->state;
    file->hash = recorded->hash;
    file->text =
        source_text_split(buffer_span(&file->content), source_lone_cr_ends_line(recorded->path));
    return true;
}

/* Whether the file is like what the line table describes. With `is_vouched_for`, it needs no
 * declaration. */
static bool fits(const struct source_request *request, const struct source_file *file,
                 enum place_reason reason, bool is_vouched_for) {
    if (file->state == SOURCE_VERIFIED)
        return true;
    is_vouched_for |= request->is_script && !request->declarations.len && reason != PLACE_GUESSED;
    if (!is_vouched_for && !source_holds_declaration(request, &file->text))
        return false;
    return reason != PLACE_GUESSED ||
           (file->state != SOURCE_DIFFERENT && source_fits_exactly(request, &file->text));
}

/* Whether a file that fits, but is not the recorded one, may be used. */
static bool may_use(const struct source_request *request, const struct source_search *search,
                    const struct source_file *file, enum place_reason reason,
                    enum source_problem *problem) {
    const struct source *recorded = search->recorded;
    if (reason == PLACE_GIVEN)
        return true;
    if (recorded && !recorded->lines.len && recorded->state < SOURCE_NEWER &&
        file->state != SOURCE_VERIFIED)
        return refuse(problem, SOURCE_CHANGED);
    return !search->is_for_others || request->is_confirmed || refuse(problem, SOURCE_UNCONFIRMED);
}

static void swap_files(struct source_file *a, struct source_file *b) {
    struct source_file was_a = *a;
    *a = *b;
    *b = was_a;
}

/* Finds the best of the files on disk that the request may mean. */
static bool find(const struct source_requests *requests, const struct source_request *request,
                 const struct source_search *search, bool is_vouched_for, struct source_file *best,
                 enum source_problem *problem) {
    AUTO(source_places_free)
    source_place_vec places = source_places(request->path, search->binary, search->options);
    vec_for_each (place, &places) {
        AUTO(source_file_free) struct source_file file = {0};
        /* That a guess is some other file tells the user nothing. */
        enum source_problem of_guess = SOURCE_MISSING;
        enum source_problem *misfit = place->reason == PLACE_GUESSED ? &of_guess : problem;
        if ((place->reason == PLACE_GUESSED && access(place->path, F_OK) != 0) ||
            !load(requests, request, search->options, place->path, &file, misfit))
            continue;
        if (search->recorded && file.hash == search->recorded->hash) {
            file.state = search->recorded->state;
        } else if (!fits(request, &file, place->reason, is_vouched_for)) {
            refuse(misfit, SOURCE_UNLIKE);
            continue;
        } else if (!may_use(request, search, &file, place->reason, problem)) {
            continue;
        }
        if (!best->content.len || file.state == SOURCE_VERIFIED)
            swap_files(best, &file);
        if (best->state != SOURCE_DIFFERENT)
            break;
    }
    return best->content.len > 0;
}

/* A file that is included within a function, or a grammar, declares nothing itself. The source of
 * that function names it. */
static bool is_named_by_includer(const struct source_requests *requests,
                                 const struct source_request *request,
                                 const struct source_search *search) {
    AUTO(source_file_free) struct source_file includer = {0};
    struct source_search for_includer = {.options = search->options, .binary = search->binary};
    enum source_problem problem = SOURCE_MISSING;
    if (!request->includer || !find(requests, &requests->files.items[request->includer - 1],
                                    &for_includer, false, &includer, &problem))
        return false;
    const char *name = path_base(request->path), *content = buffer_string(&includer.content);
    for (const char *at = content; *name && (at = strstr(at, name)); at++)
        if (at > content && strchr("\"</", at[-1]) && strchr("\">", at[strlen(name)]))
            return true;
    return false;
}

static bool find_on_disk(const struct source_requests *requests,
                         const struct source_request *request, const struct source_search *search,
                         struct source_file *file, enum source_problem *problem) {
    /* The server goes by the build ID, so neither the file's time nor its owner says anything. */
    if (search->downloaded)
        return load(&(struct source_requests){0}, request, search->options, search->downloaded,
                    file, problem);
    return find(requests, request, search, false, file, problem) ||
           (is_named_by_includer(requests, request, search) &&
            find(requests, request, search, true, file, problem));
}

struct source *source_read(const struct source_requests *requests,
                           const struct source_request *request, const struct source_search *search,
                           enum source_problem *problem) {
    AUTO(source_file_free) struct source_file file = {0};
    AUTO(source_file_free) struct source_file on_disk = {0};
    *problem = SOURCE_MISSING;
    bool is_cached = load_cached(search->recorded, &file);
    /* A copy that was in doubt when it was made gives way to a sound file. */
    if ((!is_cached || file.state >= SOURCE_NEWER) &&
        find_on_disk(requests, request, search, &on_disk, problem) &&
        (!is_cached || on_disk.state < SOURCE_NEWER))
        swap_files(&file, &on_disk);
    else if (!is_cached)
        return NULL;
    struct source *source = memory_new(1, sizeof *source);
    source->path = arena_string(&source->arena, request->path);
    source->state = file.state;
    source->hash = file.hash;
    if (search->cache_grew)
        *search->cache_grew |= source_cache_put(source, buffer_span(&file.content));
    AUTO(buffer_free) struct buffer line = {0};
    for (uint32_t i = 0; request->wants_all || i < request->lines.len; i++) {
        uint32_t number = request->wants_all ? i + 1 : request->lines.items[i];
        if (number > file.text.starts.len)
            break;
        line.len = 0;
        source_text_add_line(&file.text, number, &line);
        const char *text = arena_string(&source->arena, buffer_string(&line));
        vec_push(&source->lines, (struct source_line){number, text});
    }
    return source;
}
