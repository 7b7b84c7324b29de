#include "cli/frame/manual.h"

#include "base/text.h"
#include "cli/frame/help.h"
#include "cli/frame/options.h"

#include <ctype.h>

struct entry {
    const char *name, *meaning;
};

static const struct entry exit_statuses[] = {
    {"0", "Success."},
    {"1", "Failure."},
    {"2", "Wrong usage."},
    {"3", "A threshold was passed, as with `diff --fail-above`."},
    {"125", "Scorch itself failed, in `record` or `stat` with a command. Otherwise these exit as "
            "the command did, with 128+N for signal N."},
    {"126, 127", "The command could not be run."},
    {0},
};

static const struct entry environment[] = {
    {"DEBUGINFOD_URLS", "Servers to ask for debug files."},
    {"NO_COLOR", "Turns colour off."},
    {"SCORCH_COLLECTORS", "The folder of the collectors that `record --ssh` sends."},
    {0},
};

/* Text between backquotes is set in bold. */
static void put_text(const char *text, size_t length, FILE *stream) {
    bool bold = false;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '.' && (i == 0 || text[i - 1] == '\n'))
            fputs("\\&", stream);
        if (text[i] == '`')
            fputs((bold = !bold) ? "\\fB" : "\\fR", stream);
        else if (strchr("\\-'~^", text[i]))
            fputs(text[i] == '\\'   ? "\\e"
                  : text[i] == '-'  ? "\\-"
                  : text[i] == '\'' ? "\\(aq"
                  : text[i] == '~'  ? "\\(ti"
                                    : "\\(ha",
                  stream);
        else
            fputc(text[i], stream);
    }
}

__attribute__((format(printf, 3, 4))) static void put_line(FILE *stream, const char *before,
                                                           const char *format, ...) {
    AUTO_FREE char *line = FORMATTED(format);
    fputs(before, stream);
    put_text(line, strlen(line), stream);
    fputc('\n', stream);
}

static void put_head(const char *page, const char *summary, FILE *stream) {
    fputs(".TH ", stream);
    for (const char *at = page; *at; at++)
        fputc(toupper((unsigned char)*at), stream);
    fputs(" 1 \"\" \"Scorch " SCORCH_VERSION "\" \"Scorch Manual\"\n.nh\n.ad l\n", stream);
    put_line(stream, ".SH NAME\n", "%s - %s", page, summary);
}

static void put_options(const char *title, const struct command_option *option, FILE *stream) {
    if (title)
        put_line(stream, ".SS ", "%s", title);
    for (; option->name; option++) {
        AUTO(buffer_free) struct buffer text = {0};
        if (option->letter)
            buffer_printf(&text, "`-%c`, ", option->letter);
        put_line(stream, ".TP\n", "%s`--%s`%s%s", buffer_string(&text), option->name,
                 option->value ? " " : "", option->value ? option->value : "");
        AUTO_FREE char *help = option_describe(option);
        put_line(stream, "", "%s", help);
    }
}

static void put_entries(const char *title, const struct entry *entry, FILE *stream) {
    for (put_line(stream, ".SH ", "%s", title); entry->name; entry++)
        put_line(stream, ".TP\n", "`%s`\n%s", entry->name, entry->meaning);
}

static void put_examples(const char *examples, FILE *stream) {
    put_line(stream, ".SH EXAMPLES\n.EX\n", "%s", examples);
    fputs(".EE\n", stream);
}

static void put_command(const struct program *program, const struct command *command,
                        FILE *stream) {
    AUTO_FREE char *page = string_format("%s-%s", program->name, command->name);
    put_head(page, command->summary, stream);
    for (const char *form = command->usage; *form;) {
        int length = (int)strcspn(form, "\n");
        put_line(stream, form == command->usage ? ".SH SYNOPSIS\n" : ".br\n", "`%s %s` %.*s",
                 program->name, command->name, length, form);
        form += length + (form[length] == '\n');
    }
    put_line(stream, ".SH DESCRIPTION\n", "%s", command->description);
    fputs(".SH OPTIONS\n", stream);
    for (const struct option_group *group = command->groups; group && group->options; group++)
        put_options(group->title, group->options, stream);
    put_options("General", general_options, stream);
    put_examples(command->examples, stream);
    put_line(stream, ".SH SEE ALSO\n", "`%s`(1)", program->name);
}

static void put_program(const struct program *program, FILE *stream) {
    put_head(program->name, "a sampling profiler", stream);
    put_line(stream, ".SH SYNOPSIS\n", "`%s` COMMAND [OPTIONS]", program->name);
    put_line(stream, ".SH DESCRIPTION\n", "%s", program->summary);
    fputs(".SH COMMANDS\n", stream);
    for (const struct command *const *command = program->commands; *command; command++)
        put_line(stream, ".TP\n", "`%s-%s`(1)\n%s", program->name, (*command)->name,
                 (*command)->summary);
    if (program->more_commands) {
        put_line(stream, ".PP\n.nf\n", "%s", program->more_commands);
        fputs(".fi\n", stream);
    }
    put_examples(program->examples, stream);
    put_entries("EXIT STATUS", exit_statuses, stream);
    put_entries("ENVIRONMENT", environment, stream);
    put_line(stream, ".SH SEE ALSO\n", "%s",
             "The tutorial and the how-tos, in `share/doc/scorch` where Scorch is installed.");
}

bool manual_print(const struct program *program, const char *name, FILE *stream) {
    if (!name) {
        put_program(program, stream);
        return true;
    }
    for (const struct command *const *command = program->commands; *command; command++) {
        if (strcmp(name, (*command)->name) == 0) {
            put_command(program, *command, stream);
            return true;
        }
    }
    return false;
}
