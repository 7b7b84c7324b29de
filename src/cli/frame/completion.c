#include "cli/frame/completion.h"

#include "base/text.h"
#include "cli/frame/options.h"

#include <ctype.h>

typedef VEC(const struct command_option *) option_vec;

/* By the start of a value's name in the help. */
static const struct {
    const char *value, *offer;
} offers[] = {
    {"FILE", "files"}, {"OUT", "files"},  {"DIR", "folders"},       {"PATH", "folders"},
    {"PID", "pids"},   {"HOST", "hosts"}, {"[USER@]HOST", "hosts"},
};

static option_vec options_of(const struct command *command) {
    option_vec options = {0};
    for (const struct option_group *group = command->groups; group && group->options; group++)
        for (const struct command_option *option = group->options; option->name; option++)
            vec_push(&options, option);
    for (const struct command_option *option = general_options; option->name; option++)
        vec_push(&options, option);
    return options;
}

/* The option whose value follows the first `length` bytes of `word`, or NULL. */
static const struct command_option *awaiting_value(const option_vec *options, const char *word,
                                                   size_t length) {
    for (size_t at = 1; word[0] == '-' && at < length; at++) {
        vec_for_each (each, options) {
            const struct command_option *option = *each;
            if (word[1] == '-'
                    ? length - 2 == strlen(option->name) && text_starts_with(word + 2, option->name)
                    : option->value && option->letter == word[at])
                return option->value && (word[1] == '-' || at + 1 == length) ? option : NULL;
        }
    }
    return NULL;
}

static void print_values(const struct command_option *option, const char *typed, FILE *stream) {
    const char *offer = "nothing";
    for (size_t i = 0; i < ARRAY_LEN(offers); i++)
        if (text_starts_with(option->value, offers[i].value))
            offer = offers[i].offer;
    fprintf(stream, "%s\n", offer);
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        if (text_starts_with(*choice, typed))
            fprintf(stream, "%s\t\n", *choice);
}

/* The lower-case words with which forms of the usage begin, as in "dump | stop [-o FILE]". */
static void print_actions(const char *usage, const char *typed, FILE *stream) {
    while (*usage) {
        for (int length; islower((unsigned char)*usage); usage += strspn(usage, " |")) {
            length = (int)strcspn(usage, " |\n");
            if (strlen(typed) <= (size_t)length && text_starts_with(usage, typed))
                fprintf(stream, "%.*s\t\n", length, usage);
            usage += length;
        }
        usage += strcspn(usage, "\n");
        usage += *usage == '\n';
    }
}

static void complete_arguments(const struct command *command, char **words, size_t count,
                               FILE *stream) {
    AUTO_VEC option_vec options = options_of(command);
    const struct command_option *open = NULL;
    bool needs_action = islower((unsigned char)command->usage[0]), options_ended = false;
    bool takes_command = strstr(command->usage, "COMMAND");
    const char *typed = words[count - 1];
    size_t at = 1;
    for (; at + 1 < count && !options_ended; at++) {
        if (open)
            open = NULL;
        else if (strcmp(words[at], "--") == 0)
            options_ended = true;
        else if (words[at][0] == '-')
            open = awaiting_value(&options, words[at], strlen(words[at]));
        else if (needs_action)
            needs_action = false;
        else if (command->runs_a_command)
            break;
    }
    const char *equals = strchr(typed, '=');
    if (options_ended || at + 1 < count || (!open && *typed != '-' && command->runs_a_command)) {
        fprintf(stream, takes_command ? "command %zu\n" : "files\n", at);
    } else if (open) {
        print_values(open, typed, stream);
    } else if (equals && (open = awaiting_value(&options, typed, (size_t)(equals - typed)))) {
        print_values(open, equals + 1, stream);
    } else if (*typed == '-') {
        fputs("nothing\n", stream);
        vec_for_each (option, &options)
            if (text_starts_with((*option)->name, typed + strspn(typed, "-")))
                fprintf(stream, "--%s\t%s\n", (*option)->name, (*option)->help);
    } else if (needs_action) {
        fputs("nothing\n", stream);
        print_actions(command->usage, typed, stream);
    } else {
        fputs("files\n", stream);
    }
}

void completion_print(const struct program *program, char **words, size_t count, FILE *stream) {
    bool names_command = count == 1 || (count == 2 && strcmp(words[0], "help") == 0);
    if (names_command)
        fputs("nothing\n", stream);
    for (const struct command *const *command = program->commands; count && *command; command++) {
        if (!names_command && strcmp(words[0], (*command)->name) == 0) {
            complete_arguments(*command, words, count, stream);
            return;
        }
        if (names_command && text_starts_with((*command)->name, words[count - 1]))
            fprintf(stream, "%s\t%s\n", (*command)->name, (*command)->summary);
    }
    if (!names_command)
        fputs("files\n", stream);
}
