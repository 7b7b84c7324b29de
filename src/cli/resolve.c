/* scorch resolve: finds the names of a recording again, and stores them in it. */
#include "symbols/resolve.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/frame/commands.h"
#include "cli/frame/output_file.h"
#include "cli/options/privacy.h"
#include "cli/options/record.h"
#include "cli/options/search.h"
#include "import/profile_file.h"
#include "recording/embedded.h"
#include "symbols/find/advice.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    LISTED_MODULES = 20
};

struct settings {
    struct resolve_options resolve;
    const char *output;
    bool no_command_lines;
};

static const struct command_option options[] = {
    {'o', "output", "OUT", "write a new recording, and leave FILE alone; a perf.data needs it",
     option_text, offsetof(struct settings, output)},
    {0, "no-command-lines", NULL, NO_COMMAND_LINES_HELP, option_flag,
     offsetof(struct settings, no_command_lines)},
    {0},
};

/* Counts of the samples that were taken in one module. */
struct module_counts {
    const struct recorded_module *module;
    uint64_t samples, named, with_lines;
    size_t frames, unnamed_frames;
};

typedef VEC(struct module_counts) tally_vec;

static int busier_first(const void *a, const void *b) {
    const struct module_counts *first = a, *second = b;
    int order = COMPARE(second->samples, first->samples);
    return order ? order : COMPARE(second->frames, first->frames);
}

static tally_vec count_modules(const struct recording *recording) {
    AUTO_FREE uint64_t *samples = memory_new(recording->frames.len, sizeof *samples);
    for (size_t i = 0; i < recording->samples.len; i++)
        samples[recording->stacks.items[recording->samples.stack[i]].frame] +=
            samples_count(&recording->samples, i);
    tally_vec tallies = {0};
    vec_for_each (module, &recording->modules)
        vec_push(&tallies, (struct module_counts){.module = module});
    for (size_t i = 0; i < recording->frames.len; i++) {
        const struct recorded_frame *frame = &recording->frames.items[i];
        struct module_counts *tally = &tallies.items[frame->module];
        const struct names *names = tally->module->names;
        const struct named_offset *at = names_find(names, frame->offset);
        const struct place *inner = &names->places.items[at->first_place];
        uint32_t outer = inner[at->place_count - 1].function;
        bool named = !(names->functions.items[outer].flags & FUNCTION_UNNAMED);
        tally->frames++;
        tally->unnamed_frames += !named;
        tally->samples += samples[i];
        tally->named += named ? samples[i] : 0;
        tally->with_lines += inner->file ? samples[i] : 0;
    }
    vec_sort(&tallies, busier_first);
    return tallies;
}

static const char *what_was_found(const struct module_counts *tally) {
    if (tally->unnamed_frames == tally->frames)
        return "no names";
    if (tally->module->names->level == NAMES_LINES)
        return "names and lines";
    return tally->unnamed_frames ? "some names" : "names, no lines";
}

static void list_module(struct console *console, const struct module_counts *tally,
                        uint64_t all_samples) {
    const struct names *names = tally->module->names;
    const char *origin = interned(&names->strings, names->origin);
    bool separate = *origin && strcmp(origin, tally->module->info.path) != 0;
    console_say(console, "%5.1f%%  %-24s %s%s%s",
                all_samples ? 100.0 * (double)tally->samples / (double)all_samples : 0.0,
                path_base(tally->module->info.path), what_was_found(tally),
                separate ? ", from " : "", separate ? origin : "");
}

static void warn_about(struct console *console, const struct module_counts *tally) {
    const struct recorded_module *module = tally->module;
    const struct names *names = module->names;
    AUTO_FREE char *advice = tally->unnamed_frames && names->level < NAMES_SYMBOLS
                                 ? advice_for_missing_names(&module->info, names->level)
                                 : NULL;
    if (names->problem || (advice && tally->named < tally->samples))
        console_warn(console, advice, "%s: %s", path_base(module->info.path),
                     names->problem ? interned(&names->strings, names->problem)
                                    : "some of its functions have no names");
}

static void give_account(struct console *console, const struct recording *recording,
                         const char *path) {
    AUTO_VEC tally_vec tallies = count_modules(recording);
    size_t used = 0;
    uint64_t all = 0;
    vec_for_each (tally, &tallies)
        all += tally->samples;
    uint64_t named = 0, with_lines = 0;
    vec_for_each (tally, &tallies) {
        named += tally->named;
        with_lines += tally->with_lines;
        if (tally->frames && ++used <= LISTED_MODULES)
            list_module(console, tally, all);
    }
    if (used > LISTED_MODULES)
        console_say(console, "        and %zu more modules", used - LISTED_MODULES);
    for (size_t i = 0; i < used && i < LISTED_MODULES; i++)
        warn_about(console, &tallies.items[i]);
    console_say(console, "%s: of %s samples, %s have a name and %s a line", path,
                text_count(all).text, text_count(named).text, text_count(with_lines).text);
}

static void tell_of_source_text(struct console *console, const struct recording *recording) {
    AUTO(embedded_list_free) struct embedded_list list = embedded_list_make(recording);
    if (list.files.len)
        console_say(console, "it holds source text from %s file%s, which `scorch info` lists",
                    text_count(list.files.len).text, list.files.len == 1 ? "" : "s");
    else
        console_warn(console, "--source-dir DIR, or --source-map FROM=TO",
                     "no source of the recorded build was found to put in");
}

/* A recording that `resolve -o` has made of its input, and where that is to go. */
struct copy {
    struct staged_file converted;
    struct output_file output;
    uint32_t owner; /* of the input */
};

static void copy_close(struct copy *copy) {
    staged_file_close(&copy->converted);
    output_file_discard(&copy->output);
}

/* In place, if `copy` is NULL. */
static struct error *resolve_file(struct invocation *call, const char *path,
                                  const struct copy *copy) {
    struct settings *settings = call->settings;
    struct recording *recording;
    struct error *error = recording_open(path, &recording);
    if (error)
        return error;
    if (copy)
        recording_set_owner(recording, copy->owner);
    if (settings->no_command_lines)
        recording_drop_arguments(recording);
    settings->resolve.again = settings->resolve.embed_code = true;
    bool wants_text = settings->resolve.sources == SOURCES_IN_RECORDING;
    /* The original keeps its text, so nothing is lost. */
    size_t left_out = copy && !wants_text ? embedded_drop_source_text(recording) : 0;
    resolve(recording, &settings->resolve);
    console_clear_status(&call->console);
    error = copy ? recording_copy_resolved(recording, copy->converted.fd, copy->output.staged.fd)
                 : recording_store_resolved(recording, path);
    if (!error && !call->console.quiet)
        give_account(&call->console, recording, copy ? settings->output : path);
    if (!error && wants_text)
        tell_of_source_text(&call->console, recording);
    if (!error && left_out)
        console_say(&call->console, "the copy leaves out the source text; --sources keeps it");
    recording_free(recording);
    return error;
}

static struct error *resolve_copy(struct invocation *call, const char *path) {
    const struct settings *settings = call->settings;
    struct stat from, to;
    if (stat(path, &from) == 0 && stat(settings->output, &to) == 0 && from.st_dev == to.st_dev &&
        from.st_ino == to.st_ino)
        return error_hint(error_new("%s would be overwritten", path), "another name after -o");
    AUTO(copy_close) struct copy copy = {0};
    struct error *error = output_file_open(&copy.output, settings->output);
    if (error)
        return error;
    if (!copy.output.staged.is_open)
        return error_hint(usage_error("-o needs a regular file"), "-o profile.scorch");
    fchmod(copy.output.staged.fd, 0600);
    if (!staged_file_open(&copy.converted, settings->output))
        return error_hint(error_errno(errno, "cannot write %s", settings->output),
                          "another place with -o");
    const struct resolve_options *search = &settings->resolve;
    error = profile_file_convert(
        path, &(struct import_options){search->symbol_folders, search->sysroot, search->progress},
        copy.converted.fd, &copy.owner);
    error = error ? error : resolve_file(call, copy.converted.path, &copy);
    console_clear_status(&call->console);
    return error ? error_wrap(error, "%s", path) : output_file_finish(&copy.output);
}

static struct error *run(struct invocation *call) {
    struct settings *settings = call->settings;
    if (call->word_count > 1)
        return usage_error("resolve takes one recording, but got %zu", call->word_count);
    const char *path = call->word_count ? call->words[0] : DEFAULT_RECORDING;
    struct error *error = search_options_check(&settings->resolve);
    if (error)
        return error;
    settings->resolve.progress = console_progress(&call->console);
    if (settings->output)
        return resolve_copy(call, path);
    enum profile_file_kind kind = profile_file_kind(path);
    if (kind != PROFILE_FILE_PERF && kind != PROFILE_FILE_GZIP && strcmp(path, "-") != 0)
        return resolve_file(call, path, NULL);
    AUTO(buffer_free) struct buffer word = {0};
    text_add_shell_word(&word, path);
    return error_hint(
        usage_error("names can be stored only in a Scorch recording, and %s is left as it is",
                    path),
        "scorch resolve %s -o profile.scorch", buffer_string(&word));
}

const struct command resolve_command = {
    .name = "resolve",
    .summary = "find a recording's names and lines again, with more debug files",
    .usage = "[OPTIONS] [FILE]",
    .description =
        "Looks for the binaries and debug files that match the recording, and stores their\n"
        "function names, inlined calls and lines in it. A file from another build is never\n"
        "used, and no name that the recording has is lost. With DEBUGINFOD_URLS set, what is\n"
        "missing is downloaded. With -o, FILE may be any file that report reads.",
    .examples = "scorch resolve\n"
                "scorch resolve --symbols build/\n"
                "scorch resolve perf.data -o run.scorch\n"
                "scorch resolve board.scorch --sysroot /opt/board --source-map /build=$HOME/src",
    .groups =
        (const struct option_group[]){
            {"Where files are", search_options, offsetof(struct settings, resolve)},
            {"Options", options},
            {"Source", recording_source_options, offsetof(struct settings, resolve.sources)},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .run = run,
};
