#include "base/file.h"
#include "cli/frame/help.h"
#include "cli/frame/options.h"
#include "cli/frame/output_file.h"
#include "cli/frame/perf_habits.h"

#include <errno.h>
#include <unistd.h>

static struct error *find_command(const struct program *program, const char *name,
                                  const struct command **found) {
    AUTO_VEC string_vec names = {0};
    for (const struct command *const *command = program->commands; *command; command++) {
        if (strcmp(name, (*command)->name) == 0) {
            *found = *command;
            return NULL;
        }
        vec_push(&names, (*command)->name);
    }
    vec_push(&names, "--help");
    vec_push(&names, "--version");
    vec_push(&names, NULL);
    const char *closest = closest_word(name, names.items);
    struct error *err = usage_error("unknown %s '%s'", *name == '-' ? "option" : "command", name);
    const char *habit = perf_habit_hint(NULL, name);
    return habit ? error_hint(err, "%s", habit)
                 : error_hint(err, "%s %s", program->name, closest ? closest : "--help");
}

struct error *program_run_command(const struct program *program, const struct command *command,
                                  int argc, char **argv, int *exit_status) {
    AUTO_FREE void *settings = command->defaults
                                   ? memory_copy(command->defaults, command->settings_size)
                                   : memory_new(1, command->settings_size);
    struct invocation call = {.program = program->name, .settings = settings};
    struct general_settings general = {0};
    struct error *err = options_parse(command, argc, argv, &general, &call);
    call.console.quiet = general.quiet;
    if (!err && general.help)
        help_print_command(program, command, stdout);
    else if (!err)
        err = command->run(&call);
    console_clear_status(&call.console);
    options_release(command, settings);
    vec_free(&call.given);

    if (err && !err->exit_status && command->runs_a_command && call.word_count)
        err->exit_status = EXIT_SCORCH_FAILED;
    if (err && err->exit_status == EXIT_USAGE && !err->hint)
        error_hint(err, "%s %s --help", program->name, command->name);
    *exit_status = call.exit_status;
    return err;
}

static struct error *dispatch(const struct program *program, int argc, char **argv,
                              int *exit_status) {
    if (argc < 2) {
        help_print_program(program, stderr);
        *exit_status = EXIT_USAGE;
        return NULL;
    }
    const char *word = argv[1];
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
        printf("%s %s\n", program->name, SCORCH_VERSION);
        return NULL;
    }
    bool help = strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
    if (help && argc == 2) {
        help_print_program(program, stdout);
        return NULL;
    }
    const struct command *command;
    struct error *err = find_command(program, argv[help ? 2 : 1], &command);
    if (err)
        return err;
    if (!help)
        return program_run_command(program, command, argc - 1, argv + 1, exit_status);
    help_print_command(program, command, stdout);
    return NULL;
}

int program_finish(struct error *err, int exit_status) {
    int cause = file_stream_failure(stdout);
    if (cause && cause != EPIPE && !err)
        err = error_hint(error_errno(cause, "cannot write to standard output"),
                         "send it to another place");
    if (!err)
        return exit_status;
    error_print(err, stderr);
    exit_status = err->exit_status ? err->exit_status : EXIT_FAILURE;
    error_free(err);
    return exit_status;
}

int program_run(const struct program *program, int argc, char **argv) {
    file_survive_truncation();
    file_survive_size_limit();
    static char buffer[OUTPUT_BUFFER_SIZE];
    if (!isatty(STDOUT_FILENO))
        setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    int exit_status = 0;
    struct error *err = dispatch(program, argc, argv, &exit_status);
    return program_finish(err, exit_status);
}
