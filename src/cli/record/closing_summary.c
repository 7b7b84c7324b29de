#include "cli/record/closing_summary.h"

#include "base/file.h"
#include "cli/frame/command.h"
#include "cli/record/run.h"
#include "output/stream.h"
#include "output/views/report.h"

enum {
    JSON_ROWS = 10
};

/* Puts a JSON document on a line of its own, which a script can take from the end of the command's
 * own output. A newline in JSON is always layout, as strings have theirs escaped. */
static void write_as_one_line(const char *json) {
    AUTO(buffer_free) struct buffer line = {0};
    buffer_add_byte(&line, '\n');
    while (*json) {
        size_t length = strcspn(json, "\n");
        buffer_add(&line, json, length);
        json += length + strspn(json + length, "\n ");
    }
    buffer_add_byte(&line, '\n');
    fputs(buffer_string(&line), stderr);
}

static struct error *print_profile(const struct profile *profile,
                                   const struct closing_options *options) {
    AUTO(selection_free) struct selection selection = {0};
    struct error *err = selection_make(profile, &(struct filter){0}, &selection);
    if (err)
        return err;
    AUTO(caveats_free) caveat_vec caveats = {0};
    caveats_find(&selection, &caveats);
    struct report report = {
        .selection = &selection,
        .caveats = &caveats,
        .grouping = &groupings[BY_FUNCTION],
        .top = options->top
                   ?: options->is_json ? JSON_ROWS
                                       : TOP_DEFAULT,
        .is_closing = true,
        .default_path = DEFAULT_RECORDING,
    };
    /* Standard error has no buffer, and others may be writing there: the summary goes at once. */
    struct terminal terminal = terminal_of(stderr);
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    terminal.stream = open_memstream(&text, &size);
    if (!terminal.stream)
        return error_new("out of memory");
    struct output_stream stream;
    if (options->is_json) {
        report.out = *output_begin(&stream, terminal.stream, FORMAT_JSON);
    } else {
        terminal_newline(&terminal);
        report.out.terminal = &terminal;
    }
    err = report_show("summary", &report);
    if (options->is_json && !err)
        output_end(&stream);
    if (fclose(terminal.stream) != 0)
        return err;
    if (options->is_json)
        write_as_one_line(text);
    else
        fwrite(text, 1, size, stderr);
    return err;
}

/* Frees the recording. */
static void print_closing_summary(struct console *console, struct recording *recording,
                                  const char *path, const struct closing_options *options) {
    if (console->quiet && !options->is_json) {
        recording_free(recording);
        return;
    }
    console_clear_status(console);
    AUTO_PROFILE struct profile *profile = profile_new();
    struct error *err = profile_add(profile, recording, path);
    profile_finish(profile);
    if (!err)
        err = print_profile(profile, options);
    if (err)
        console_warn(console, err->hint, "cannot summarise %s: %s", path, err->message);
    error_free(err);
}

static void name(struct console *console, struct recording *recording,
                 struct resolve_options options) {
    options.embed_code = true;
    options.progress = console_progress(console);
    resolve(recording, &options);
}

static struct error *store_and_close(struct console *console, struct recording *recording,
                                     const char *path, const struct closing_options *options) {
    struct error *err = options->search.is_just_recorded
                            ? recording_store_just_recorded(recording, path)
                            : recording_store_resolved(recording, path);
    print_closing_summary(console, recording, path, options);
    return err ? error_wrap(err, "%s has its samples, but not their names", path) : NULL;
}

struct error *name_and_close(struct console *console, struct recording *recording, const char *path,
                             struct closing_options options) {
    name(console, recording, options.search);
    return store_and_close(console, recording, path, &options);
}

struct error *name_and_close_output(struct console *console, struct recording *recording,
                                    struct destination *output, struct closing_options options) {
    name(console, recording, options.search);
    struct error *err = record_rescue(console, output);
    if (!err)
        return store_and_close(console, recording, output->path, &options);
    recording_free(recording);
    return err;
}

struct error *read_output_back(const struct destination *output, struct recording **recording) {
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", output->fd);
    struct error *err =
        recording_open(file_is_at(output->fd, link) ? link : output->path, recording);
    return err ? error_wrap(err, "cannot read %s back", output->path) : NULL;
}
