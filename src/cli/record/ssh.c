#include "cli/record/ssh.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/record/closing_summary.h"
#include "cli/record/run.h"
#include "remote/fetch.h"

#include <unistd.h>

enum {
    LISTED_PROBLEMS = 5
};

struct course {
    struct invocation *call;
    const struct ssh_record *job;
    struct remote remote;
    struct destination output;
    bool is_published;
    struct error *loss; /* of the connection */
};

static bool step(struct course *course) {
    course->loss = course->loss ? course->loss : remote_step(&course->remote);
    return !course->loss;
}

static void start(struct course *course) {
    int fds[STREAM_FILE] = {
        [STREAM_INPUT] = course->call->word_count ? STDIN_FILENO : -1,
        [STREAM_OUTPUT] = destination_is_stdout(course->job->path) ? STDERR_FILENO : STDOUT_FILENO,
        [STREAM_ERRORS] = STDERR_FILENO,
        [STREAM_RECORDING] = destination_spool(&course->output),
    };
    remote_run(&course->remote, course->job->words, fds);
}

/* A command's output would run into the status line. */
static void show_status(struct course *course, uint64_t start_time) {
    if (!course->call->word_count)
        console_status(&course->call->console,
                       "scorch: recording on %s, %.0f s, %s; Ctrl-C ends it",
                       course->job->target->host, (double)(clock_now() - start_time) / SECOND,
                       text_byte_size(course->remote.link.streams[STREAM_RECORDING].carried).text);
}

/* One request at a time is `pending` on the target. Once sampling is over there, it stays so until
 * the file is complete here. */
static void relay_steering(struct course *course, int listener, struct steering_request *pending) {
    struct steering_reply *reply = &course->remote.news.reply;
    if (reply->state && reply->state != SAMPLING_OVER) {
        steering_answer(listener, pending, *reply);
        *pending = (struct steering_request){0};
    }
    *reply = (struct steering_reply){0};
    if (!pending->sender_size && steering_receive(listener, course->output.fd, pending))
        link_send_number(&course->remote.link, MESSAGE_STEER, pending->steer);
    course->remote.wake_fd = pending->sender_size ? -1 : listener;
}

static struct error *receive_recording(struct course *course, int listener) {
    struct steering_request pending = {0};
    const struct news *news = &course->remote.news;
    const struct stream *stream = &course->remote.link.streams[STREAM_RECORDING];
    uint64_t start_time = clock_now();
    struct error *err = NULL;
    for (bool is_over = false; !is_over && !err;) {
        is_over = !step(course) || stream->write_error ||
                  (stream->role == STREAM_CLOSED && (news->has_recorded || news->has_exited));
        err = spool_forward(course->output.spool);
        if (!err && news->has_started && !course->is_published) {
            err = destination_publish(&course->output);
            if (err)
                return err;
            course->is_published = true;
        }
        if (course->is_published)
            relay_steering(course, listener, &pending);
        show_status(course, start_time);
    }
    steering_answer(listener, &pending, (struct steering_reply){.state = SAMPLING_OVER});
    console_clear_status(&course->call->console);
    if (!err && stream->write_error)
        return error_hint(error_errno(stream->write_error, "cannot write %s", course->job->path),
                          "make room, or record elsewhere with -o FILE");
    return err;
}

static void fetch_files(struct course *course, const struct recording *recording) {
    struct console *console = &course->call->console;
    struct resolve_options options = *course->job->search;
    options.progress = console_progress(console);
    AUTO(fetch_result_free) struct fetch_result result = {0};
    course->loss = fetch_missing_files(&course->remote, recording, &options, &result);
    for (size_t i = 0; i < result.problems.len && i < LISTED_PROBLEMS; i++)
        console_warn(console, result.problems.items[i]->hint, "%s",
                     result.problems.items[i]->message);
    if (result.problems.len > LISTED_PROBLEMS)
        console_warn(console, NULL, "nor %zu more files", result.problems.len - LISTED_PROBLEMS);
    if (result.files)
        console_say(console, "fetched %zu %s from %s, %s", result.files,
                    result.files == 1 ? "file" : "files", course->job->target->host,
                    text_byte_size(result.bytes).text);
}

static void await_command(struct course *course) {
    while (!remote_has_ended(&course->remote) && step(course))
        ;
    course->call->exit_status = course->remote.news.exit_status;
}

static struct error *read_back(struct course *course, struct recording **recording) {
    destination_finish(&course->output);
    if (!course->is_published || course->output.is_stream)
        return NULL;
    struct error *err = record_rescue(&course->call->console, &course->output);
    err = err ? err : read_output_back(&course->output, recording);
    if (err)
        return err;
    if (!course->loss)
        fetch_files(course, *recording);
    return NULL;
}

static struct error *summarise(struct course *course, struct recording *recording) {
    if (recording && course->job->finish)
        return course->job->finish(course->call, recording, &course->output);
    if (course->is_published)
        console_say(&course->call->console,
                    "recorded %s on %s, without names: `scorch resolve FILE` adds them",
                    text_byte_size(course->remote.link.streams[STREAM_RECORDING].carried).text,
                    course->job->target->host);
    recording_free(recording);
    return NULL;
}

/* Takes what went wrong at the other end, or between the two. */
static struct error *take_remote_failure(struct course *course) {
    const struct news *news = &course->remote.news;
    const char *path = course->output.path;
    struct error *err = remote_take_failure(&course->remote);
    if (err)
        return err;
    if (course->loss && course->is_published && !course->output.is_stream)
        return error_hint(TAKE(course->loss),
                          "%s has what arrived: scorch report %s\n"
                          "for names that are missing: scorch resolve %s --sysroot DIR",
                          path, path, path);
    if (course->loss)
        return error_hint(TAKE(course->loss), "check the connection, and record again");
    if (news->has_recorded || (!news->has_started && news->exit_status))
        return NULL; /* a refused option, which the collector has explained itself */
    return error_hint(error_new("the collector on %s died with status %d",
                                course->job->target->host, news->exit_status),
                      "dmesg there, in case the target ran out of memory");
}

/* As on this machine, the summary does not wait for a command that outlasts the recording. */
static struct error *summarise_and_wait(struct course *course, struct recording *recording) {
    struct error *err = summarise(course, recording);
    if (!course->remote.news.has_exited)
        console_say(&course->call->console, "sampling has stopped; waiting for %s to end",
                    course->call->words[0]);
    await_command(course);
    return err;
}

static struct error *first_of(struct error *first, struct error *second) {
    error_free(first ? second : NULL);
    return first ? first : second;
}

static struct error *record(struct course *course) {
    struct recording *recording = NULL;
    start(course);
    int listener = steering_listen(course->output.fd);
    struct error *err = receive_recording(course, listener);
    file_close(&listener);
    course->remote.wake_fd = -1;
    if (err)
        link_refuse(&course->remote.link, STREAM_RECORDING);
    bool runs_on = course->call->word_count && course->remote.news.command_runs_on;
    if (!runs_on)
        await_command(course);
    err = err ? err : read_back(course, &recording);
    if (err) {
        await_command(course);
        return err;
    }
    if (runs_on && !course->loss) {
        err = summarise_and_wait(course, recording);
        return first_of(take_remote_failure(course), err);
    }
    err = take_remote_failure(course);
    remote_close(&course->remote);
    return first_of(err, summarise(course, recording));
}

struct error *ssh_record_run(struct invocation *call, const struct ssh_record *job) {
    struct course course = {.call = call, .job = job, .output.fd = -1};
    reserve_standard_descriptors();
    struct error *err = record_check_path(job->path);
    err = err ? err : destination_open(&course.output, job->path);
    err = err ? err : remote_connect(&course.remote, job->target);
    err = err ? err : record(&course);
    destination_close(&course.output);
    remote_close(&course.remote);
    error_free(course.loss);
    return err;
}
