#include "cli/compare/runs.h"

#include "base/file.h"
#include "base/folders.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

enum {
    SHOWN_OUTPUT = 16 << 10 /* bytes at the end of what a failing command wrote */
};

static const char *const side_names[] = {"old", "new"};
static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};

/* A signal's handler can reach nothing else. */
static volatile sig_atomic_t interruption, running_recorder;

static void note_interruption(int signal) {
    interruption = signal;
    /* The terminal sends its own signals to the recorder too. */
    if (running_recorder && signal != SIGINT)
        kill(running_recorder, signal);
}

int turns_were_interrupted(void) {
    return interruption;
}

static bool is_assignment(const char *word) {
    size_t length = strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    return length && word[length] == '=';
}

/* What is more than words, such as a pipe, takes a shell, whose start is then a part of each run.
 */
static struct error *split(struct turns *turns, enum diff_side side) {
    const char *text = turns->texts[side];
    string_vec *command = &turns->commands[side];
    wordexp_t words;
    int failure = wordexp(text, &words, WRDE_NOCMD);
    if (failure && failure != WRDE_BADCHAR && failure != WRDE_CMDSUB)
        return usage_error("the %s command has a quote or bracket that is not closed: %s",
                           side_names[side], text);
    if (failure || (words.we_wordc && is_assignment(words.we_wordv[0]))) {
        vec_push(command, "/bin/sh");
        vec_push(command, "-c");
        vec_push(command, text);
    } else {
        for (size_t i = 0; i < words.we_wordc; i++)
            vec_push(command, arena_string(&turns->arena, words.we_wordv[i]));
    }
    if (!failure)
        wordfree(&words);
    return command->len ? NULL : usage_error("the %s command is empty", side_names[side]);
}

static struct error *make_folders(struct turns *turns, const char *folder) {
    turns->folder = folder ? string_copy(folder)
                           : string_format("%s/scorch-compare-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    AUTO_FREE char *failed = folder ? folders_make(folder, 0777) : NULL;
    if (failed || (!folder && !mkdtemp(turns->folder)))
        return error_hint(error_errno(errno, "cannot make %s", failed ?: turns->folder),
                          "another folder for the recordings: -o DIR");
    turns->is_temporary = !folder;
    for (enum diff_side side = OLD; side <= NEW; side++) {
        char *path = string_format("%s/%s", turns->folder, side_names[side]);
        turns->side_folders[side] = path;
        /* Earlier recordings would count as repeats. One that is empty may be used again. */
        rmdir(path);
        if (mkdir(path, 0777) != 0)
            return error_hint(error_errno(errno, "cannot make %s", path),
                              errno == EEXIST ? "remove it, or name another folder with -o"
                                              : "another folder for the recordings: -o DIR");
    }
    return NULL;
}

struct error *turns_open(struct turns *turns, char *const texts[2], const char *folder) {
    struct error *err = NULL;
    for (enum diff_side side = OLD; side <= NEW && !err; side++) {
        turns->texts[side] = texts[side];
        err = split(turns, side);
    }
    for (size_t i = 0; i < ARRAY_LEN(ending_signals); i++) {
        struct sigaction before, noting = {.sa_handler = note_interruption, .sa_flags = SA_RESTART};
        if (sigaction(ending_signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &noting, NULL);
    }
    return err ? err : make_folders(turns, folder);
}

static char *path_of(const struct turns *turns, enum diff_side side, size_t pair) {
    return string_format("%s/%04zu.scorch", turns->side_folders[side], pair + 1);
}

static void remove_pair(const struct turns *turns, size_t pair) {
    for (enum diff_side side = OLD; side <= NEW; side++) {
        AUTO_FREE char *path = path_of(turns, side, pair);
        unlink(path);
    }
}

static void show_output(int fd) {
    uint64_t end = (uint64_t)lseek(fd, 0, SEEK_END);
    uint64_t position = end > SHOWN_OUTPUT ? end - SHOWN_OUTPUT : 0;
    if (position)
        fprintf(stderr, "[%s of its output left out]\n", text_byte_size(position).text);
    file_copy(fd, &position, SHOWN_OUTPUT, STDERR_FILENO);
}

/* In record's -o, a percent sign begins a pattern. */
static char *output_option(const char *path) {
    struct buffer option = {0};
    buffer_add_text(&option, "--output=");
    for (; *path; path++)
        buffer_add(&option, *path == '%' ? "%%" : path, *path == '%' ? 2 : 1);
    return buffer_take_string(&option);
}

static struct error *spawn_and_wait(char *const *words, int output, int *status) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    pid_t pid;
    int cause = posix_spawn(&pid, "/proc/self/exe", &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (cause)
        return error_errno(cause, "cannot start the recorder");
    running_recorder = pid;
    pid_t ended = waitpid(pid, status, 0);
    running_recorder = 0;
    return ended < 0 ? error_errno(errno, "cannot wait for the recorder") : NULL;
}

static struct error *record_one(struct turns *turns, enum diff_side side) {
    AUTO_FREE char *path = path_of(turns, side, turns->pairs);
    AUTO_FREE char *option = output_option(path);
    AUTO_VEC string_vec words = {0};
    vec_push(&words, "scorch");
    vec_for_each (word, &turns->record_words)
        vec_push(&words, *word);
    vec_push(&words, option);
    vec_push(&words, "--");
    vec_for_each (word, &turns->commands[side])
        vec_push(&words, *word);
    vec_push(&words, NULL);
    AUTO_FREE char *log = string_format("%s/output-XXXXXX", turns->folder);
    AUTO_CLOSE int output = mkostemp(log, O_CLOEXEC);
    if (output < 0)
        return error_errno(errno, "cannot write in %s", turns->folder);
    unlink(log);
    int status = 0;
    struct error *err = spawn_and_wait((char *const *)words.items, output, &status);
    if (err || !status || interruption)
        return err;
    show_output(output);
    return error_hint(
        error_new("the %s command %s %d, so nothing was compared: %s", side_names[side],
                  WIFEXITED(status) ? "exited with status" : "was ended by signal",
                  WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), turns->texts[side]),
        "if that is as it should be, end the command with: || true");
}

struct error *turns_add_pair(struct turns *turns) {
    enum diff_side first = turns->pairs % 2 ? NEW : OLD;
    struct error *err = record_one(turns, first);
    if (!err && !interruption)
        err = record_one(turns, first == OLD ? NEW : OLD);
    if (err || interruption)
        remove_pair(turns, turns->pairs);
    else
        turns->pairs++;
    return err;
}

struct error *turns_warm_up(struct turns *turns) {
    struct error *err = turns_add_pair(turns);
    remove_pair(turns, turns->pairs = 0);
    return err;
}

void turns_close(struct turns *turns) {
    for (size_t pair = 0; turns->is_temporary && pair < turns->pairs; pair++)
        remove_pair(turns, pair);
    for (enum diff_side side = OLD; side <= NEW; side++) {
        if (turns->side_folders[side])
            rmdir(turns->side_folders[side]);
        free(turns->side_folders[side]);
        vec_free(&turns->commands[side]);
    }
    if (turns->is_temporary)
        rmdir(turns->folder);
    free(turns->folder);
    vec_free(&turns->record_words);
    arena_free(&turns->arena);
}
