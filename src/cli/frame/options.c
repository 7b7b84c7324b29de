#include "cli/frame/options.h"

#include "base/text.h"
#include "cli/frame/perf_habits.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>

const struct command_option general_options[] = {
    {'q', "quiet", NULL, "print no progress, warnings or summary", option_flag,
     offsetof(struct general_settings, quiet)},
    {'h', "help", NULL, "show this help", option_flag, offsetof(struct general_settings, help)},
    {0},
};

const char *closest_word(const char *word, const char *const *choices) {
    const char *best = NULL;
    size_t length = strlen(word);
    unsigned least = length < 5 ? 2 : 3;
    for (; *choices; choices++) {
        bool begins = length > 1 && text_starts_with(*choices, word);
        unsigned distance = begins ? 1 : text_distance(word, *choices);
        if (distance < least) {
            least = distance;
            best = *choices;
        }
    }
    return best;
}

struct error *option_flag(const struct command_option *option, const char *value, void *field) {
    *(bool *)field = true;
    return NULL;
}

struct error *option_text(const struct command_option *option, const char *value, void *field) {
    *(const char **)field = value;
    return *value ? NULL : error_new("the value is empty");
}

struct error *option_texts(const struct command_option *option, const char *value, void *field) {
    vec_push((string_vec *)field, value);
    return *value ? NULL : error_new("the value is empty");
}

struct error *option_number(const struct command_option *option, const char *value, void *field) {
    if (text_parse_number(value, option->least, option->most, field))
        return NULL;
    return error_new("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, value,
                     option->least, option->most);
}

struct error *option_numbers(const struct command_option *option, const char *value, void *field) {
    AUTO_FREE char *list = string_copy(value);
    /* Spaces and newlines separate too, as in the output of pidof and pgrep. */
    for (char *rest = list, *word; (word = strsep(&rest, ", \n"));) {
        uint64_t number;
        struct error *err = option_number(option, word, &number);
        if (err)
            return err;
        vec_push((u64_vec *)field, number);
    }
    return NULL;
}

struct error *option_percent(const struct command_option *option, const char *value, void *field) {
    char *end;
    double percent = *(double *)field = strtod(value, &end);
    if (end == value || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= 100))
        return error_new("'%s' is not a percentage from 0 to 100", value);
    return NULL;
}

struct error *option_duration(const struct command_option *option, const char *value, void *field) {
    if (!text_parse_duration(value, field))
        return error_hint(error_new("'%s' is not a time", value), "500ms, 10s or 2m");
    return *(uint64_t *)field < option->least ? error_new("'%s' is too short", value) : NULL;
}

struct error *option_size(const struct command_option *option, const char *value, void *field) {
    static const char units[] = "KMGT";
    size_t digits = strspn(value, "0123456789");
    AUTO_FREE char *number = string_copy_n(value, digits);
    const char *unit = value[digits] ? strchr(units, toupper((uint8_t)value[digits])) : NULL;
    const char *rest = value + digits + (unit != NULL);
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    uint64_t *size = field;
    if ((*rest && strcmp(rest, "B") != 0) ||
        !text_parse_number(number, 0, UINT64_MAX >> shift, size))
        return error_hint(error_new("'%s' is not a size", value), "500M or 2G");
    *size <<= shift;
    return *size < option->least ? error_hint(error_new("'%s' is too small", value), "500M or 2G")
                                 : NULL;
}

struct error *option_choice(const struct command_option *option, const char *value, void *field) {
    AUTO(buffer_free) struct buffer all = {0};
    for (unsigned i = 0; option->choices[i]; i++) {
        if (strcmp(value, option->choices[i]) == 0) {
            *(unsigned *)field = i;
            return NULL;
        }
        buffer_printf(&all, "%s%s", i ? ", " : "", option->choices[i]);
    }
    struct error *err = error_new("'%s' is not one of %s", value, buffer_string(&all));
    const char *closest = closest_word(value, option->choices);
    return closest ? error_hint(err, "--%s %s", option->name, closest) : err;
}

/* getopt_long gives an option as its letter, or else as its index plus this. */
enum {
    FIRST_LONG_CODE = 256
};

struct bound_option {
    const struct command_option *table, *option;
    void *field;
    int code;
};

struct parser {
    VEC(struct bound_option) bound;
    VEC(struct option) long_options;
    string_vec names;
    struct buffer letters;
};

static void parser_free(struct parser *parser) {
    vec_free(&parser->bound);
    vec_free(&parser->long_options);
    vec_free(&parser->names);
    buffer_free(&parser->letters);
}

static void bind_options(struct parser *parser, const struct command_option *table, void *fields) {
    for (const struct command_option *option = table; option->name; option++) {
        int code = option->letter ? option->letter : FIRST_LONG_CODE + (int)parser->bound.len;
        vec_push(&parser->bound,
                 (struct bound_option){table, option, (char *)fields + option->offset, code});
        vec_push(&parser->long_options,
                 (struct option){option->name, option->value ? required_argument : no_argument,
                                 NULL, code});
        vec_push(&parser->names, option->name);
        if (option->letter)
            buffer_printf(&parser->letters, "%c%s", option->letter, option->value ? ":" : "");
    }
}

static const struct bound_option *find_option(const struct parser *parser, int code) {
    vec_for_each (bound, &parser->bound)
        if (bound->code == code)
            return bound;
    return NULL;
}

/* Explains why getopt_long refused `word`. */
static struct error *refusal(const struct command *command, const struct parser *parser,
                             const char *word) {
    const struct bound_option *known = find_option(parser, optopt);
    if (known && known->option->value)
        return usage_error("--%s needs a value: %s", known->option->name, known->option->value);
    if (known)
        return usage_error("--%s takes no value", known->option->name);
    word += strspn(word, "-");
    AUTO_FREE char *name = optopt ? string_format("-%c", optopt)
                                  : string_format("--%.*s", (int)strcspn(word, "="), word);
    struct error *err = usage_error("unknown option %s", name);
    const char *habit = perf_habit_hint(command->name, name);
    if (habit)
        return error_hint(err, "%s", habit);
    const char *closest = optopt ? NULL : closest_word(name + 2, parser->names.items);
    return closest ? error_hint(err, "--%s", closest) : err;
}

struct error *options_parse(const struct command *command, int argc, char **argv,
                            struct general_settings *general, struct invocation *call) {
    AUTO(parser_free) struct parser parser = {0};
    buffer_add_text(&parser.letters, command->runs_a_command ? "+" : "");
    for (const struct option_group *group = command->groups; group && group->options; group++)
        bind_options(&parser, group->options, (char *)call->settings + group->offset);
    if (general)
        bind_options(&parser, general_options, general);
    vec_push(&parser.long_options, (struct option){0});
    vec_push(&parser.names, NULL);

    opterr = 0;
    optind = 0;
    const char *letters = buffer_string(&parser.letters);
    for (int code;
         (code = getopt_long(argc, argv, letters, parser.long_options.items, NULL)) >= 0;) {
        const struct bound_option *bound = find_option(&parser, code);
        if (!bound)
            return refusal(command, &parser, argv[optind - 1]);
        struct error *err = bound->option->set(bound->option, optarg, bound->field);
        if (err)
            return error_with_status(error_wrap(err, "--%s", bound->option->name), EXIT_USAGE);
        vec_push(&call->given, (struct given_option){bound->table, bound->option,
                                                     bound->option->value ? optarg : NULL});
    }
    call->words = argv + optind;
    call->word_count = (size_t)(argc - optind);
    return NULL;
}

void options_release(const struct command *command, void *settings) {
    for (const struct option_group *group = command->groups; group && group->options; group++) {
        for (const struct command_option *option = group->options; option->name; option++) {
            void *field = (char *)settings + group->offset + option->offset;
            if (option->set == option_texts)
                vec_free((string_vec *)field);
            else if (option->set == option_numbers)
                vec_free((u64_vec *)field);
            else if (option->release)
                option->release(field);
        }
    }
}
