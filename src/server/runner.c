#include "server/runner.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/steering.h"
#include "collect/target/launch.h"
#include "link/stream.h"
#include "server/child.h"
#include "track/process/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

enum {
    OUTPUT_LIMIT = 64 << 10,
    READS_AT_ONCE = 64, /* more than a terminal holds, yet a flood cannot keep the server */
    COUNT_PATIENCE_MS = 50,
    TERMINAL_ROWS = 24,
    TERMINAL_COLUMNS = 80,
};

enum phase {
    PHASE_STARTING,
    PHASE_RECORDING,
    PHASE_FINISHING,
    PHASE_ENDED,
};

/* Into a pipe, a program's C library would hold its output back, and lose it at Stop. */
static bool open_output(int ends[2]) {
    AUTO_CLOSE int reader = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    const char *name = reader >= 0 && unlockpt(reader) == 0 ? ptsname(reader) : NULL;
    AUTO_CLOSE int writer = name ? open(name, O_WRONLY | O_NOCTTY | O_CLOEXEC) : -1;
    struct termios modes;
    if (writer < 0 || tcgetattr(writer, &modes) != 0)
        return pipe2(ends, O_CLOEXEC) == 0;
    cfmakeraw(&modes);
    tcsetattr(writer, TCSANOW, &modes);
    ioctl(writer, TIOCSWINSZ, &(struct winsize){TERMINAL_ROWS, TERMINAL_COLUMNS});
    ends[0] = file_take(&reader);
    ends[1] = file_take(&writer);
    return true;
}

static _Noreturn void become_recorder(const struct recipe *recipe) {
    if (chdir(recipe->folder) != 0) {
        error_print(error_errno(errno, "cannot work in %s", recipe->folder), stderr);
        _exit(EXIT_FAILURE);
    }
    setenv("PWD", recipe->folder, true);
    /* The page draws only lines, and has no keys for a pager. */
    setenv("TERM", "dumb", true);
    setenv("PAGER", "cat", true);
    child_become_scorch(recipe->words.items);
}

struct error *runner_start(struct runner *runner, const struct recipe *recipe) {
    if (runner->pid)
        return error_hint(error_new("a recording is already running"), "stop it first");
    int ends[2] = {-1, -1};
    pid_t pid = open_output(ends) ? child_fork((struct child_setup){ends[1], ends[1], SIGINT}) : -1;
    if (pid == 0)
        become_recorder(recipe);
    file_close(&ends[1]);
    if (pid < 0) {
        file_close(&ends[0]);
        return child_fork_error();
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    free(runner->line);
    free(runner->path);
    buffer_free(&runner->output);
    *runner = (struct runner){
        .number = runner->number + 1,
        .pid = pid,
        .line = string_copy(recipe->line),
        .path = string_copy(recipe->path),
        .has_command = recipe->has_command,
        .is_remote = recipe->ssh.host != NULL,
        .duration_ns = recipe->duration_ns,
        .started = clock_now(),
        .outputs = runner->outputs,
    };
    vec_push(&runner->outputs, ends[0]);
    return NULL;
}

/* The recorder names the file when sampling starts, and marks it until sampling ends. */
static enum phase phase_of(const struct runner *runner) {
    if (!runner->pid)
        return PHASE_ENDED;
    AUTO_CLOSE int fd = file_open_regular(runner->path);
    return fd < 0 ? PHASE_STARTING : file_is_being_written(fd) ? PHASE_RECORDING : PHASE_FINISHING;
}

/* The recorder listens only a moment after it has named the file, so this is repeated. */
static void ask_to_stop(const struct runner *runner) {
    AUTO_CLOSE int fd = file_open_regular(runner->path);
    if (fd >= 0 && file_is_being_written(fd))
        file_close(&(int){steering_send(fd, STEER_STOP)});
}

void runner_count_samples(struct runner *runner) {
    AUTO_CLOSE int fd = runner->pid && !runner->is_remote ? file_open_regular(runner->path) : -1;
    AUTO_CLOSE int connection = fd >= 0 ? steering_send(fd, STEER_STATUS) : -1;
    struct steering_reply reply;
    if (!steering_hear(connection, fd, COUNT_PATIENCE_MS, &reply) || reply.state == SAMPLING_OVER)
        return;
    runner->samples = reply.samples;
    runner->has_samples = true;
}

void runner_stop(struct runner *runner) {
    if (!runner->pid || runner->was_stopped)
        return;
    runner->was_stopped = true;
    /* A signal while it finishes would cost the recording its names. */
    if (phase_of(runner) == PHASE_STARTING)
        kill(-runner->pid, SIGINT);
}

/* The recorder's living children and, with `in_session`, all else that they started. The caller
 * frees them. */
static u32_vec find_program(const struct runner *runner, bool in_session) {
    AUTO_VEC u32_vec pids = {0};
    u32_vec found = {0};
    proc_list_processes(&pids);
    vec_for_each (number, &pids) {
        pid_t pid = (pid_t)*number;
        struct proc_status status;
        if (pid != runner->pid && proc_read_status(*number, &status) && !status.has_ended &&
            (status.parent_pid == (uint32_t)runner->pid ||
             (in_session && getsid(pid) == runner->pid)))
            vec_push(&found, *number);
    }
    return found;
}

void runner_kill(struct runner *runner) {
    if (!runner->pid)
        return;
    runner->was_stopped = true;
    AUTO_VEC u32_vec pids = find_program(runner, true);
    bool found = false;
    vec_for_each (pid, &pids)
        found |= kill((pid_t)*pid, SIGKILL) == 0;
    if (!found)
        kill(runner->pid, SIGKILL);
}

/* Whether sampling is over and the command still runs. Over ssh, all that shows is that ssh does.
 */
static bool awaits_program(const struct runner *runner, enum phase phase) {
    if (phase != PHASE_FINISHING || !runner->has_command)
        return false;
    AUTO_VEC u32_vec children = find_program(runner, false);
    return children.len > 0;
}

void runner_add_descriptors(const struct runner *runner, pollfd_vec *polled) {
    vec_for_each (fd, &runner->outputs)
        if (*fd >= 0)
            vec_push(polled, (struct pollfd){*fd, POLLIN});
}

static void keep_output(struct runner *runner, const uint8_t *bytes, size_t size) {
    struct buffer *output = &runner->output;
    runner->output_size += size;
    buffer_add(output, bytes, size);
    if (output->len / 2 > OUTPUT_LIMIT) /* so that a byte is moved once at most */
        buffer_drop_front(output, output->len - OUTPUT_LIMIT);
}

static void drain(struct runner *runner, int *fd) {
    uint8_t bytes[OUTPUT_LIMIT];
    for (int i = 0; i < READS_AT_ONCE && *fd >= 0; i++) {
        ssize_t count = read(*fd, bytes, sizeof bytes);
        if (count < 0 && errno != EIO) /* a terminal's end of file */
            return;
        if (count <= 0)
            file_close(fd);
        else if (fd == vec_last(&runner->outputs))
            keep_output(runner, bytes, (size_t)count);
    }
}

bool runner_has_recording(const struct runner *runner) {
    return runner->path && access(runner->path, F_OK) == 0;
}

bool runner_step(struct runner *runner) {
    struct launch process = {.pid = runner->pid};
    bool has_ended = runner->pid && launch_reap(&process);
    vec_for_each (fd, &runner->outputs)
        drain(runner, fd);
    if (runner->pid && !runner->sampling_since && runner_has_recording(runner))
        runner->sampling_since = clock_now();
    if (runner->pid && runner->was_stopped)
        ask_to_stop(runner);
    if (has_ended) {
        runner->exit_status = launch_exit_status(&process);
        /* A command that was ended may have left children, as a shell does. */
        if (runner->was_stopped || (runner->duration_ns && runner->exit_status == 128 + SIGTERM))
            kill(-runner->pid, SIGTERM);
        runner->pid = 0;
        runner->ended = clock_now();
    }
    return has_ended;
}

static void describe_output(const struct runner *runner, struct json *json) {
    AUTO(buffer_free) struct buffer text = {0};
    const struct buffer *output = &runner->output;
    size_t shown = output->len < OUTPUT_LIMIT ? output->len : OUTPUT_LIMIT;
    for (size_t i = output->len - shown; i < output->len; i++) {
        if (output->items[i])
            buffer_add_byte(&text, output->items[i]);
        else
            buffer_add_text(&text, "\\x00");
    }
    json_string(json, "output", buffer_string(&text));
    json_uint(json, "output_left_out", runner->output_size - shown);
}

void runner_describe(const struct runner *runner, struct json *json) {
    static const char *const phases[] = {"starting", "recording", "finishing", "ended"};
    struct stat file;
    uint64_t since = runner->sampling_since ? runner->sampling_since : runner->started;
    json_uint(json, "number", runner->number);
    enum phase phase = phase_of(runner);
    json_string(json, "phase", phases[phase]);
    json_bool(json, "awaits_program", awaits_program(runner, phase));
    json_bool(json, "is_remote", runner->is_remote);
    json_string(json, "line", runner->line);
    json_string(json, "path", runner->path);
    json_bool(json, "has_command", runner->has_command);
    json_bool(json, "was_stopped", runner->was_stopped);
    json_int(json, "exit_status", runner->exit_status);
    json_uint(json, "elapsed_ns", (runner->pid ? clock_now() : runner->ended) - since);
    json_uint(json, "duration_ns", runner->duration_ns);
    json_uint(json, "size", stat(runner->path, &file) == 0 ? (uint64_t)file.st_size : 0);
    if (runner->pid && runner->has_samples)
        json_uint(json, "samples", runner->samples);
    describe_output(runner, json);
}

void runner_free(struct runner *runner) {
    vec_for_each (fd, &runner->outputs)
        file_close(fd);
    vec_free(&runner->outputs);
    buffer_free(&runner->output);
    free(runner->line);
    free(runner->path);
}
