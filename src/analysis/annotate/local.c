/* This machine's supply for an annotation: what the recording holds, or else the code in the
 * matching binary and the text in the cache, on the disk or at a server. */
#include "analysis/annotate/supply.h"
#include "base/text.h"
#include "profile/own_code.h"
#include "symbols/code/embed_function.h"
#include "symbols/find/debug_server.h"
#include "symbols/loops/find.h"

struct local {
    const struct profile *profile;
    const struct annotate_options *options; /* it has a cache */
    struct annotation *annotation;
};

static struct error *explain_no_code(const struct profile *profile,
                                     const struct module_info *module, uint64_t origin,
                                     const struct module_symbols *symbols) {
    AUTO_FREE char *by_line =
        hint_with_file(profile, "`scorch report", " --by line` needs no code");
    if (origin == ORIGIN_FOLDED)
        return error_hint(error_new("folded stacks have no addresses or lines"),
                          "the perf.data that they were made from, or scorch record");
    if ((origin == ORIGIN_PERF_SCRIPT || origin == ORIGIN_PPROF) && module->kind != MODULE_FILE)
        return error_hint(error_new("this profile brings only names and lines, and no code"), "%s",
                          by_line);
    if (module->kind == MODULE_SYNTHETIC || module->kind == MODULE_INTERPRETED)
        return error_hint(error_new("it has no machine code"), "%s", by_line);
    if (!module_kind_has_file(module->kind))
        return error_hint(error_new("its code was made at run time, and is in no file"), "%s",
                          by_line);
    if (module_symbols_binary(symbols).size)
        return error_hint(error_new("%s does not tell where the function begins and ends, or it is "
                                    "larger than %d MB",
                                    module->path, CODE_SIZE_LIMIT >> 20),
                          "name the folder of its debug file with --symbols DIR");
    if (module->kind == MODULE_KERNEL)
        return error_hint(error_new("the kernel's code is not in the recording"),
                          "name the kernel's uncompressed image with --vmlinux FILE");
    return error_hint(error_new("the recording does not hold its code, and %s is gone or is no "
                                "longer the build that ran",
                                module->path),
                      "name a folder with that build: --symbols DIR\n%s", by_line);
}

static struct function_code *read_binary(const struct local *local, uint64_t offset) {
    const struct profile *profile = local->profile;
    struct annotation *annotation = local->annotation;
    const struct profile_module *module = &profile->modules.items[annotation->module_number];
    struct module_symbols *binary =
        binaries_open(&local->options->cache->binaries, profile, annotation->module_number,
                      &local->options->search);
    struct function_code *code = binary_code(binary, profile, annotation->module_number, offset);
    if (!code && !annotation->no_code)
        annotation->no_code =
            explain_no_code(local->profile, &module->recorded->info,
                            profile->inputs.items[module->input].recording->run.origin, binary);
    return code;
}

static bool add_code(const void *context, struct annotation *annotation, uint64_t offset,
                     struct annotated_part *part) {
    const struct local *local = context;
    part->code = saved_code(local->profile, &annotation->builds, offset);
    part->embedded = part->code != NULL;
    if (!part->code && !(part->code = read_binary(local, offset)))
        return false;
    disassemble(arch_by_name(interned(&part->code->names->strings, part->code->arch)),
                &part->code->machine, local->options->syntax, &part->disassembly);
    if (part->disassembly.lacks_decoder && !annotation->parts.len)
        caveats_add(&annotation->caveats, "no-disassembler",
                    "apt install libcapstone4, or dnf install capstone",
                    "ARM instructions are shown as numbers, since Capstone is not installed");
    if (!local->options->rough_counts)
        part->loops = function_loops_find(part->code, source_is_of_library);
    return true;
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
    if (file->source->state == SOURCE_NEWER && annotation->is_script)
        caveats_add(&annotation->caveats, "source-newer", "record again",
                    "%s was changed after the recording began, so its lines may not be the ones "
                    "that ran",
                    file->path);
    else if (file->source->state == SOURCE_NEWER)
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
        [SOURCE_UNLIKE] = "has changed, or is not the source of the code that ran",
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
static uint64_t owner_of(const struct local *local, uint64_t of_binary) {
    vec_for_each (number, &local->annotation->builds) {
        uint32_t namer = local->profile->modules.items[*number].recorded->namer;
        if (namer)
            return namer;
    }
    return of_binary;
}

static const struct module_info *annotated_module(const struct local *local) {
    return &local->profile->modules.items[local->annotation->module_number].recorded->info;
}

/* The path of the download, for the caller to free, or NULL. */
static char *download(const struct local *local, const char *path) {
    char *downloaded = NULL;
    struct error *err =
        *path == '/' ? debug_server_fetch(local->options->server, DOWNLOAD_SOURCE,
                                          &annotated_module(local)->identity, path, &downloaded)
                     : NULL;
    if (err)
        caveats_add(&local->annotation->caveats, "source-not-downloaded", "check DEBUGINFOD_URLS",
                    "%s: %s", path, err->message);
    error_free(err);
    return downloaded;
}

/* The text from the cache, the disk or a server, where the recording has too little. */
static struct source *from_elsewhere(const struct local *local, struct source_requests *requests,
                                     const char *path, const struct source *held, bool is_sampled,
                                     enum source_problem *problem) {
    uint32_t number = intern(&requests->paths, path);
    if (number >= requests->files.len)
        return NULL;
    const struct source_request *request = &requests->files.items[number];
    if (held && held->state < SOURCE_NEWER && satisfies(held, request))
        return NULL;
    struct source_search search = {
        .options = &local->options->search,
        .binary = annotated_module(local)->path,
        .recorded = held,
        .is_for_others = local->options->is_for_others,
    };
    struct source *found = source_read(requests, request, &search, problem);
    AUTO_FREE char *downloaded = !found && is_sampled ? download(local, path) : NULL;
    search.downloaded = downloaded;
    if (downloaded)
        found = source_read(requests, request, &search, problem);
    if (found && (!held || may_replace(found, held, request)))
        return found;
    source_free(found);
    return NULL;
}

static void find_text(const struct local *local, struct source_requests *requests,
                      struct annotated_file *file, bool is_sampled, struct absence *absence) {
    struct source *held = saved_source(local->profile, &local->annotation->builds, file->path);
    absence->was_found_then = held && !held->lines.len;
    file->source = from_elsewhere(local, requests, file->path, held, is_sampled, &absence->problem);
    file->embedded = !file->source && held && held->lines.len;
    if (file->embedded)
        file->source = TAKE(held);
    source_free(held);
}

static void request_lines(const struct local *local, const struct annotated_part *part,
                          struct source_requests *requests) {
    source_requests_add(requests, part->code);
    /* The binary confirms the paths that embedded code names. */
    struct function_code *on_disk = part->embedded && local->options->is_for_others
                                        ? read_binary(local, part->code->offset)
                                        : NULL;
    if (on_disk)
        source_requests_add(requests, on_disk);
    function_code_free(on_disk);
}

static void request_script(const struct local *local, struct source_requests *requests) {
    const struct annotation *annotation = local->annotation;
    struct script_function function = {.name = annotation->lines.items->function,
                                       .path = annotation->files.items->path,
                                       .declared_line = annotation->declared_line};
    vec_for_each (line, &annotation->lines)
        vec_push(&function.lines, line->number);
    source_requests_add_script(requests, &function, false);
    vec_free(&function.lines);
    uint32_t input = local->profile->modules.items[annotation->module_number].input;
    requests->built = local->profile->inputs.items[input].recording->run.started_unix_ns;
}

static void add_sources(const void *context, struct annotation *annotation) {
    const struct local *local = context;
    AUTO(source_requests_free) struct source_requests requests = {0};
    vec_for_each (part, &annotation->parts)
        request_lines(local, part, &requests);
    if (annotation->is_script)
        request_script(local, &requests);
    source_requests_finish(&requests);
    requests.owner = owner_of(local, requests.owner);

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
            find_text(local, &requests, file, is_sampled[i], &absence);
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

void annotate_cache_free(struct annotate_cache *cache) {
    annotate_cache_free_sites(cache);
    binaries_free(&cache->binaries);
}

struct error *annotation_make(const struct selection *selection, uint32_t function,
                              const struct annotate_options *options,
                              struct annotation *annotation) {
    AUTO(annotate_cache_free) struct annotate_cache own_cache = {0};
    struct annotate_options with_cache = *options;
    with_cache.cache = options->cache ?: &own_cache;
    struct local local = {selection->profile, &with_cache, annotation};
    return annotation_make_from(&(struct annotate_supply){add_code, add_sources, &local}, selection,
                                function, &with_cache, annotation);
}
