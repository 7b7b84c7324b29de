#include "cli/frame/help.h"

#include "base/buffer.h"
#include "cli/frame/options.h"

enum {
    HELP_COLUMN = 28,
    HELP_WIDTH = 100,
};

static void print_lines(const char *first_prefix, const char *prefix, const char *text,
                        FILE *stream) {
    for (const char *line = text; *line;) {
        int length = (int)strcspn(line, "\n");
        fprintf(stream, "%s%.*s\n", line == text ? first_prefix : prefix, length, line);
        line += length + (line[length] == '\n');
    }
}

/* Fills the right-hand column, with the cursor at `column`. */
static void print_wrapped(int column, const char *text, FILE *stream) {
    for (bool first = true; *text; first = false) {
        int length = (int)strcspn(text, " ");
        if (first ? column >= HELP_COLUMN - 1 : column + 1 + length > HELP_WIDTH) {
            fputc('\n', stream);
            column = 0;
        }
        int gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        column += fprintf(stream, "%*s%.*s", gap, "", length, text);
        text += length + (text[length] == ' ');
    }
    fputc('\n', stream);
}

char *option_describe(const struct command_option *option) {
    struct buffer text = {0};
    buffer_add_text(&text, option->help);
    for (size_t i = 0; option->choices && option->choices[i]; i++)
        buffer_printf(&text, "%s%s", i ? ", " : ": ", option->choices[i]);
    return buffer_take_string(&text);
}

void help_print_options(const char *title, const struct command_option *option, FILE *stream) {
    if (title)
        fprintf(stream, "\n%s:\n", title);
    for (; option->name; option++) {
        int column = option->letter ? fprintf(stream, "  -%c, --%s", option->letter, option->name)
                                    : fprintf(stream, "      --%s", option->name);
        if (option->value)
            column += fprintf(stream, " %s", option->value);
        AUTO_FREE char *text = option_describe(option);
        print_wrapped(column, text, stream);
    }
}

static void print_examples(const char *examples, FILE *stream) {
    fputs("\nExamples:\n", stream);
    print_lines("  ", "  ", examples, stream);
}

void help_print_command(const struct program *program, const struct command *command,
                        FILE *stream) {
    AUTO_FREE char *first = string_format("Usage: %s %s ", program->name, command->name);
    AUTO_FREE char *other = string_format("       %s %s ", program->name, command->name);
    print_lines(first, other, command->usage, stream);
    fputc('\n', stream);
    print_lines("", "", command->description, stream);
    for (const struct option_group *group = command->groups; group && group->options; group++)
        help_print_options(group->title, group->options, stream);
    help_print_options("General", general_options, stream);
    print_examples(command->examples, stream);
}

void help_print_program(const struct program *program, FILE *stream) {
    fprintf(stream, "Usage: %s COMMAND [OPTIONS]\n\n%s\n\nCommands:\n", program->name,
            program->summary);
    for (const struct command *const *command = program->commands; *command; command++)
        fprintf(stream, "  %-10s%s\n", (*command)->name, (*command)->summary);
    if (program->more_commands && *program->more_commands)
        fprintf(stream, "\n%s\n", program->more_commands);
    print_examples(program->examples, stream);
    fprintf(stream,
            "\n`%s COMMAND --help` describes a command; `%s --version` shows the version.\n",
            program->name, program->name);
}
