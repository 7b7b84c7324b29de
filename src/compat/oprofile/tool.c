#include "compat/oprofile/tool.h"

#include "base/arena.h"
#include "base/text.h"
#include "cli/frame/help.h"
#include "cli/frame/options.h"
#include "compat/oprofile/lists.h"

#include <errno.h>

#define AT(field) offsetof(struct tool_settings, field)

const struct command_option tool_options[] = {
    {'v', "version", NULL, "show the version", option_flag, AT(version)},
    {0, "help", NULL, "show this help; also -?", option_flag, AT(help)},
    {0, "usage", NULL, "show how to call it", option_flag, AT(usage)},
    {0},
};

const struct command_option launcher_options[] = {
    {'v', "version", NULL, "show the version", option_flag, AT(version)},
    {'h', "help", NULL, "show this help", option_flag, AT(help)},
    {'u', "usage", NULL, "show how to call it", option_flag, AT(usage)},
    {0},
};

struct error *option_obsolete(const struct command_option *option, const char *value, void *field) {
    return NULL;
}

struct error *option_refused(const struct command_option *option, const char *value, void *field) {
    return error_new("%s", option->help);
}

struct error *option_choices(const struct command_option *option, const char *value, void *field) {
    AUTO_VEC u32_vec chosen = {0};
    struct error *err = list_choose(value, option->choices, &chosen);
    vec_for_each (index, &chosen)
        *(unsigned *)field |= 1U << *index;
    return err;
}

void tool_note(const struct invocation *call, const char *format, ...) {
    AUTO_FREE char *text = FORMATTED(format);
    AUTO_FREE char *prefix = string_format("%s: note: ", call->program);
    text_print_message(stderr, prefix, text, NULL);
}

char *tool_command_line(const struct invocation *call) {
    struct buffer line = {0};
    buffer_add_text(&line, call->program);
    vec_for_each (given, &call->given) {
        buffer_printf(&line, " --%s%s", given->option->name, given->value ? "=" : "");
        if (given->value)
            text_add_shell_word(&line, given->value);
    }
    for (size_t i = 0; i < call->word_count; i++) {
        buffer_add_byte(&line, ' ');
        text_add_shell_word(&line, call->words[i]);
    }
    return buffer_take_string(&line);
}

static void print_help(const struct command *command, bool in_full) {
    printf("Usage: %s %s\n", command->name, command->usage);
    if (in_full)
        printf("\n%s\n", command->description);
    printf("\nThis is Scorch %s, which answers to OProfile's commands.\n", SCORCH_VERSION);
    for (const struct option_group *group = command->groups; group->options; group++)
        help_print_options(group->title, group->options, stdout);
    if (in_full)
        printf("\nExample:\n  %s\n", command->examples);
}

/* Turns OProfile's own spellings into getopt's. */
static char *respell(const struct tool *tool, char *word, struct arena *arena) {
    if (tool->command.runs_a_command)
        return word;
    if (strcmp(word, "-?") == 0)
        return arena_string(arena, "--help");
    if (tool->verbose_is_optional && (strcmp(word, "-V") == 0 || strcmp(word, "--verbose") == 0))
        return arena_string(arena, "--verbose=all");
    if (word[0] != '-' || !word[1] || word[1] == '-' || word[2] != '=' || !word[3])
        return word;
    char *joined = arena_string(arena, word);
    memmove(joined + 2, joined + 3, strlen(joined + 2));
    return joined;
}

static struct error *act(const struct tool *tool, struct invocation *call) {
    const struct tool_settings *asked = call->settings;
    if (asked->version) {
        printf("%s: Scorch %s, compatible with oprofile 1.4\n", call->program, SCORCH_VERSION);
        return NULL;
    }
    if (asked->help || asked->usage) {
        print_help(&tool->command, asked->help);
        call->exit_status = tool->help_fails ? EXIT_FAILURE : EXIT_SUCCESS;
        return NULL;
    }
    vec_for_each (given, &call->given)
        if (given->option->set == option_obsolete)
            tool_note(call, "--%s has %s", given->option->name, given->option->help);
    return tool->command.run(call);
}

int tool_run(const struct tool *tool, int argc, char **argv) {
    const struct command *command = &tool->command;
    AUTO(arena_free) struct arena arena = {0};
    char **words = arena_new(&arena, ((size_t)argc + 1) * sizeof *words);
    for (int i = 0; i < argc; i++)
        words[i] = respell(tool, argv[i], &arena);
    AUTO_FREE void *settings = memory_new(1, command->settings_size);
    struct invocation call = {.program = command->name, .settings = settings};
    struct error *err = options_parse(command, argc, words, NULL, &call);
    err = err ? err : act(tool, &call);
    console_clear_status(&call.console);
    options_release(command, settings);
    vec_free(&call.given);
    if ((fflush(stdout) != 0 || ferror(stdout)) && !err && errno != EPIPE)
        err = error_errno(errno, "cannot write to standard output");
    if (!err)
        return call.exit_status;
    if (err->exit_status == EXIT_USAGE && !err->hint)
        error_hint(err, "%s --help", command->name);
    text_print_message(stderr, "error: ", err->message, err->hint);
    error_free(err);
    return call.exit_status ? call.exit_status : EXIT_FAILURE;
}
