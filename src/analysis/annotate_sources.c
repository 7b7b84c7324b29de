/* The text of an annotation's files: from the recording, or else from the cache or the disk. */
#include "analysis/annotate_parts.h"
#include "analysis/saved_code.h"
#include "base/text.h"
#include "symbols/find/debug_server.h"
#include "symbols/source/file.h"

static struct source *from_recording(const struct annotator *annotator, const char *path) {
    const struct profile *profile = annotator->profile;
    vec_for_each (number, &annotator->modules) {
        struct source *source = saved_source(profile, *number, path);
        if (source)
            return source;
    }
    return NULL;
}

static bool satisfies(const struct source *source, const struct source_request *request) {
    vec_for_each (line, &request->lines)
        if (*line <= request->last_line && !source_line_text(source, *line))
            return false;
    return true;
}

/* Whether the file on disk may stand in for one that was embedded for other functions. */
static bool may_replace(struct source *on_disk, const struct source *held,
                        const struct source_request *request) {
    if (on_disk->hash == held->hash)
        return true;
    if (on_disk->state == SOURCE_PLAUSIBLE && held->state < SOURCE_NEWER)
        on_disk->state = SOURCE_NEWER;
    if (on_disk->state < SOURCE_NEWER)
        return true;
    vec_for_each (declaration, &request->declarations)
        if (source_line_text(held, declaration->line + SOURCE_CONTEXT))
            return false;
    return true;
}

/* A file that indents with both spaces and tabs, as GNU's do, reads right only with eight. */
static uint8_t tab_columns(const struct source *source) {
    vec_for_each (line, &source->lines)
        if (text_starts_with(line->text, "  ") && line->text[strspn(line->text, " ")] != '*')
            return 8;
    return 4;
}

static void warn_of_doubt(struct annotation *annotation, const struct annotated_file *file) {
    static const char hint[] = "rebuild and record again";
    if (file->source->state == SOURCE_NEWER)
        caveats_add(&annotation->caveats, "source-newer", hint,
                    "%s is newer than the binary, or not the version that was recorded, so its "
                    "lines may not be the ones that ran",
                    file->path);
    if (file->source->state == SOURCE_DIFFERENT)
        caveats_add(&annotation->caveats, "source-different", hint,
                    "%s has changed since the build (it fails the binary's checksum), so its lines "
                    "may not be the ones that ran",
                    file->path);
}

struct absence {
    enum source_problem problem;
    bool was_found_then; /* the recording has the file's hash */
};

static const char *advice_for(struct absence absence) {
    if (absence.problem == SOURCE_UNCONFIRMED)
        return "name its folder, then export again: `scorch resolve FILE --source-dir DIR`";
    if (absence.was_found_then)
        return "`scorch resolve FILE --sources`, where it was recorded, puts the text in; or, with "
               "that version of the source, --source-dir DIR or --source-map FROM=TO";
    return "if the source is elsewhere: --source-dir DIR or --source-map FROM=TO";
}

static void warn_of_absence(struct annotation *annotation, const char *path, struct absence absence,
                            size_t others) {
    static const char *const reasons[] = {
        [SOURCE_MISSING] = "was not found",
        [SOURCE_UNREADABLE] = "may not be read by you, or by the owner of the binary",
        [SOURCE_NOT_SOURCE] = "does not look like a source file",
        [SOURCE_UNLIKE] = "has changed, or is not the source that the binary describes",
        [SOURCE_UNCONFIRMED] = "is named by the recording, but by no binary on this machine",
        [SOURCE_CHANGED] = "is not the version that was recorded",
    };
    AUTO_FREE char *more =
        others ? string_format(" (nor is that of %zu more file%s)", others, others > 1 ? "s" : "")
               : NULL;
    caveats_add(&annotation->caveats, "source-missing", advice_for(absence),
                "%s %s, so its text is not shown%s", path, reasons[absence.problem],
                more ? more : "");
}

/* The paths in a recording are those that its owner chose. */
static uint64_t owner_of(const struct annotator *annotator, uint64_t of_binary) {
    vec_for_each (number, &annotator->modules) {
        uint32_t namer = annotator->profile->modules.items[*number].recorded->namer;
        if (namer)
            return namer;
    }
    return of_binary;
}

static const struct module_info *annotated_module(const struct annotator *annotator) {
    return &annotator->profile->modules.items[annotator->modules.items[0]].recorded->info;
}

/* The path of the download, for the caller to free, or NULL. */
static char *download(const struct annotator *annotator, const char *path) {
    char *downloaded = NULL;
    struct error *err =
        *path == '/' ? debug_server_fetch(annotator->options->server, DOWNLOAD_SOURCE,
                                          &annotated_module(annotator)->identity, path, &downloaded)
                     : NULL;
    if (err)
        caveats_add(&annotator->annotation->caveats, "source-not-downloaded",
                    "check DEBUGINFOD_URLS", "%s: %s", path, err->message);
    error_free(err);
    return downloaded;
}

/* The text from the cache, the disk or a server, where the recording has too little. */
static struct source *from_elsewhere(const struct annotator *annotator,
                                     struct source_requests *requests, const char *path,
                                     const struct source *held, bool is_sampled,
                                     enum source_problem *problem) {
    uint32_t number = intern(&requests->paths, path);
    if (number >= requests->files.len)
        return NULL;
    const struct source_request *request = &requests->files.items[number];
    if (held && held->state < SOURCE_NEWER && satisfies(held, request))
        return NULL;
    struct source_search search = {
        .options = &annotator->options->search,
        .binary = annotated_module(annotator)->path,
        .recorded = held,
        .is_for_others = annotator->options->is_for_others,
    };
    struct source *found = source_read(requests, request, &search, problem);
    AUTO_FREE char *downloaded = !found && is_sampled ? download(annotator, path) : NULL;
    search.downloaded = downloaded;
    if (downloaded)
        found = source_read(requests, request, &search, problem);
    if (found && (!held || may_replace(found, held, request)))
        return found;
    source_free(found);
    return NULL;
}

static void find_text(const struct annotator *annotator, struct source_requests *requests,
                      struct annotated_file *file, bool is_sampled, struct absence *absence) {
    struct source *held = from_recording(annotator, file->path);
    absence->was_found_then = held && !held->lines.len;
    file->source =
        from_elsewhere(annotator, requests, file->path, held, is_sampled, &absence->problem);
    file->embedded = !file->source && held && held->lines.len;
    if (file->embedded)
        file->source = TAKE(held);
    source_free(held);
}

static void request_lines(struct annotator *annotator, const struct annotated_part *part,
                          struct source_requests *requests) {
    source_requests_add(requests, part->code);
    /* The binary confirms the paths that embedded code names. */
    struct function_code *on_disk = part->embedded && annotator->options->is_for_others
                                        ? annotator_read_binary(annotator, part->code->offset)
                                        : NULL;
    if (on_disk)
        source_requests_add(requests, on_disk);
    function_code_free(on_disk);
}

void annotator_add_sources(struct annotator *annotator) {
    struct annotation *annotation = annotator->annotation;
    AUTO(source_requests_free) struct source_requests requests = {0};
    vec_for_each (part, &annotation->parts)
        request_lines(annotator, part, &requests);
    source_requests_finish(&requests);
    requests.owner = owner_of(annotator, requests.owner);

    AUTO_FREE bool *is_sampled = memory_new(annotation->files.len, sizeof *is_sampled);
    vec_for_each (line, &annotation->lines)
        is_sampled[line->file] |= line->number && line->total.samples;
    const char *first_missing = NULL;
    struct absence first_absence = {0};
    size_t missing = 0;
    for (size_t i = 0; i < annotation->files.len; i++) {
        struct annotated_file *file = &annotation->files.items[i];
        struct absence absence = {0};
        if (*file->path)
            find_text(annotator, &requests, file, is_sampled[i], &absence);
        if (file->source) {
            file->tab_columns = tab_columns(file->source);
            warn_of_doubt(annotation, file);
        } else if (is_sampled[i] && !missing++) {
            first_missing = file->path;
            first_absence = absence;
        }
    }
    if (missing)
        warn_of_absence(annotation, first_missing, first_absence, missing - 1);
}
