#include "cli/frame/load.h"

#include "base/parallel.h"
#include "cli/frame/input_paths.h"
#include "cli/options/times.h"
#include "import/profile_file.h"
#include "output/views/run_facts.h"
#include "profile/own_code.h"
#include "profile/regions.h"
#include "profile/time_of_day.h"
#include "symbols/names/name_cache.h"
#include "symbols/resolve.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_RANKS "profile.*.scorch"
#define DEFAULT_FIRST_RANK "profile.0.scorch"

enum {
    MANY_FILES = 8,
    FILES_PER_THREAD = 2,
    SMALL_BYTES = 4 << 20, /* about a million samples */
};

struct opened {
    const char *path;
    struct recording *recording;
    struct error *error;
};

struct loader {
    struct profile *profile;
    struct read_options options; /* its progress is shown only for a single file */
    struct name_cache *names;    /* NULL for few files */
    VEC(struct opened) batch;
};

static void loader_free(struct loader *loader) {
    profile_free(loader->profile);
    if (loader->names)
        name_cache_free(loader->names);
    vec_for_each (file, &loader->batch) {
        recording_free(file->recording);
        error_free(file->error);
    }
    vec_free(&loader->batch);
}

/* Other kinds of file are left for add_file, as importing one uses all CPUs itself. */
static void open_recording(void *context, size_t index) {
    const struct loader *loader = context;
    struct opened *file = &loader->batch.items[index];
    if (strcmp(file->path, "-") != 0 && input_is_recording(file->path))
        file->error = recording_open_with(file->path, &loader->options, &file->recording);
}

static struct error *explain_failure(struct error *err, const char *path) {
    if (err->errno_value != ENOENT)
        return error_wrap(err, "%s", path);
    if (strcmp(path, DEFAULT_RECORDING) == 0 && access(DEFAULT_FIRST_RANK, F_OK) == 0)
        error_hint(err, "the files of the parallel job: '" DEFAULT_RANKS "'");
    else if (strcmp(path, DEFAULT_RECORDING) == 0 && access("perf.data", F_OK) == 0)
        error_hint(err, "perf's recording, which is here: add perf.data to the command");
    else
        error_hint(err, "the name of a recording, or make one: scorch record -- COMMAND");
    return error_wrap(err, "%s", path);
}

/* The cache reads each binary once for all ranks, but it only names frames. */
static bool suits_name_cache(const struct recording *recording) {
    return !recording_has_names(recording) && !recording->raw_stack_chunks.len &&
           !recording->locks.len && !recording->accesses.len;
}

static struct error *add_file(struct loader *loader, struct opened *file) {
    struct progress progress = loader->options.progress;
    struct error *err = TAKE(file->error);
    if (!err && !file->recording)
        err = profile_file_open(file->path, &(struct import_options){.progress = progress},
                                &file->recording);
    if (err)
        return explain_failure(err, file->path);
    if (loader->names && suits_name_cache(file->recording))
        name_cache_resolve(loader->names, file->recording);
    else
        resolve(file->recording, &(struct resolve_options){.progress = progress});
    err = profile_add(loader->profile, TAKE(file->recording), file->path);
    return err ? error_wrap(err, "cannot add %s", file->path) : NULL;
}

/* A few files at a time are decoded side by side, and then added in their order. */
static struct error *add_files(struct loader *loader, const string_vec *paths,
                               const struct progress *progress) {
    size_t most = FILES_PER_THREAD * parallel_width();
    struct error *err = NULL;
    for (size_t next = 0; next < paths->len && !err;) {
        if (paths->len > 1)
            progress_show(progress, "reading", next, paths->len);
        for (loader->batch.len = 0; loader->batch.len < most && next < paths->len;)
            vec_push(&loader->batch, (struct opened){paths->items[next++]});
        parallel_for(loader->batch.len, open_recording, loader);
        vec_for_each (file, &loader->batch)
            err = err ? err : add_file(loader, file);
    }
    return err;
}

static bool are_small(const string_vec *paths) {
    uint64_t bytes = 0;
    struct stat status;
    vec_for_each (path, paths)
        bytes += bytes <= SMALL_BYTES && stat(*path, &status) == 0 ? (uint64_t)status.st_size : 0;
    return bytes <= SMALL_BYTES;
}

static struct error *load(struct console *console, char *const *words, size_t count,
                          const struct filter *filter, const struct sample_detail *detail,
                          struct profile **profile) {
    *profile = NULL;
    filter = filter ?: &(const struct filter){0};
    AUTO(input_paths_free) struct input_paths inputs = {0};
    struct error *err = count ? NULL : input_paths_add(&inputs, DEFAULT_RECORDING);
    for (size_t i = 0; i < count && !err; i++)
        err = input_paths_add(&inputs, words[i]);
    if (err)
        return err;
    bool as_one_run = filter->as_one_run || filter->times_of_day.len;
    if (detail &&
        (as_one_run || detail->regions || (detail->likes_times && are_small(&inputs.paths))))
        detail = NULL;
    struct progress progress = console_progress(console);
    AUTO(loader_free)
    struct loader loader = {
        .profile = profile_new(),
        .options = {detail, inputs.paths.len == 1 ? progress : (struct progress){0}},
        .names = inputs.paths.len >= MANY_FILES ? name_cache_new() : NULL,
    };
    loader.profile->sums_inputs = inputs.paths.len > 1 && detail && !detail->inputs &&
                                  !detail->threads && !detail->cpus &&
                                  !time_ranges_limit(&detail->times);
    loader.profile->keeps_machinery = filter->native;
    vec_for_each (pattern, &filter->own_code)
        vec_push(&loader.profile->own_patterns, *pattern);
    err = add_files(&loader, &inputs.paths, &progress);
    console_clear_status(console);
    profile_finish(loader.profile);
    if (!err)
        profile_align_ranks(loader.profile, false);
    /* Seconds in a session's recordings count from the first, as in their timeline. Samples that
     * were summed by the times within each file have to be read again. */
    bool is_session = !err && !as_one_run && time_ranges_limit(&filter->times) &&
                      profile_inputs_follow_on(loader.profile);
    if (is_session && detail) {
        profile_free(TAKE(loader.profile));
        return load(console, words, count, filter, NULL, profile);
    }
    if (!err && (as_one_run || is_session))
        profile_align_inputs(loader.profile);
    if (!err && !detail)
        profile_add_regions(loader.profile);
    if (!err && filter->own)
        profile_add_own_stacks(loader.profile, !filter->no_inline);
    *profile = err ? NULL : TAKE(loader.profile);
    return err;
}

struct error *load_profile(struct console *console, char *const *words, size_t count,
                           const struct filter *filter, struct profile **profile) {
    return load(console, words, count, filter, NULL, profile);
}

struct error *load_profile_summed(struct console *console, char *const *words, size_t count,
                                  const struct filter *filter, struct sample_detail detail,
                                  struct profile **profile) {
    return load(console, words, count, filter, &detail, profile);
}

static bool lacks(const struct selection *selection, enum event_flag flag) {
    const struct profile *profile = selection->profile;
    return profile->events.len && profile->events.items[selection->event].info.flags & flag;
}

struct error *check_has_cpus(const struct selection *selection, const char *option) {
    if (!lacks(selection, EVENT_NO_CPUS))
        return NULL;
    return error_hint(error_new("%s needs the CPU of each sample, which was not recorded", option),
                      "perf record --sample-cpu, or scorch record");
}

/* A mistyped pattern would leave no own code, and the report would not say so. */
static struct error *check_own_patterns(const struct profile *profile) {
    if (!profile->own_patterns.len || !profile->functions.len)
        return NULL;
    AUTO_FREE uint8_t *ranks = code_ranks(profile);
    if (memchr(ranks, RANK_OWN, profile->functions.len))
        return NULL;
    return error_hint(error_new("--own-code '%s'%s matches no code that has samples",
                                profile->own_patterns.items[0],
                                profile->own_patterns.len > 1 ? ", like the others," : ""),
                      "a part of a path that `report --view flat` lists with --by module or "
                      "--by file");
}

struct error *load_selection(const struct profile *profile, const struct filter *filter,
                             bool need_samples, struct selection *selection) {
    struct filter placed = *filter;
    AUTO_VEC time_range_vec times = {0};
    struct error *err = check_own_patterns(profile) ?: times_of_filter(profile, filter, &times);
    if (err)
        return err;
    placed.times = times;
    err = selection_make(profile, &placed, selection);
    if (err)
        return error_with_status(err, EXIT_USAGE);
    if (selection->times.len && lacks(selection, EVENT_NO_TIMES))
        return error_hint(error_new("--time needs the time of each sample, which was not recorded"),
                          "perf record --timestamp, or scorch record");
    err = filter->cpus.len ? check_has_cpus(selection, "--cpu") : NULL;
    if (err)
        return err;
    return need_samples && !selection->total.samples ? selection_explain_empty(selection, filter)
                                                     : NULL;
}

void warn_of_caveats(struct console *console, const caveat_vec *caveats) {
    fflush(stdout);
    struct terminal terminal = terminal_of(stderr);
    if (terminal.width && !console->quiet) {
        console_clear_status(console);
        print_caveats(&terminal, caveats);
        return;
    }
    vec_for_each (caveat, caveats)
        console_warn(console, caveat->hint, "%s", caveat->text);
}

struct error *refuse_empty(struct console *console, const struct selection *selection,
                           const struct filter *filter) {
    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(selection, &caveats);
    vec_for_each (caveat, &caveats)
        if (strcmp(caveat->code, CAVEAT_NO_SAMPLES) != 0)
            console_warn(console, caveat->hint, "%s", caveat->text);
    return selection_explain_empty(selection, filter);
}
