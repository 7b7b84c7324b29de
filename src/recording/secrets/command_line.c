#include "recording/secrets/command_line.h"

#include "base/file.h"
#include "base/text.h"
#include "recording/secrets/values.h"

#include <fnmatch.h>

#define BLANKS " \t\r"
#define COMMAND_ENDS ";&|()\n"
#define SEPARATORS BLANKS COMMAND_ENDS "<>"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"

enum {
    NESTING_LIMIT = 8 /* of quotes within quotes; what lies deeper is masked whole */
};

enum value_form {
    VALUE_ANYWHERE,   /* -pSECRET or -p SECRET */
    VALUE_ATTACHED,   /* without a value the program asks for one */
    VALUE_SEPARATE,   /* as other options start the same */
    VALUE_AFTER_USER, /* USER:SECRET */
};

/* Options that take a secret, and that only the program's name gives away. */
static const struct known_option {
    const char *program; /* a pattern */
    const char *option;
    enum value_form form;
} known_options[] = {
    {"mysql*", "-p", VALUE_ATTACHED},
    {"mariadb*", "-p", VALUE_ATTACHED},
    {"7z*", "-p", VALUE_ATTACHED},
    {"*rar", "-p", VALUE_ATTACHED},
    {"mongo*", "-p", VALUE_ANYWHERE},
    {"sshpass", "-p", VALUE_ANYWHERE},
    {"login", "-p", VALUE_ANYWHERE}, /* docker login, and its like */
    {"redis-*", "-a", VALUE_ANYWHERE},
    {"redis-cli", "AUTH", VALUE_SEPARATE},
    {"redis-cli", "auth", VALUE_SEPARATE},
    {"valkey-*", "-a", VALUE_ANYWHERE},
    {"memtier_benchmark", "-a", VALUE_ANYWHERE},
    {"ldap*", "-w", VALUE_ANYWHERE},
    {"openssl", "-k", VALUE_SEPARATE},
    {"openssl", "-K", VALUE_SEPARATE},
    {"zip", "-P", VALUE_ANYWHERE},
    {"unzip", "-P", VALUE_ANYWHERE},
    {"sqlcmd", "-P", VALUE_ANYWHERE},
    {"ipmitool", "-P", VALUE_ANYWHERE},
    {"mosquitto_*", "-P", VALUE_ANYWHERE},
    {"curl", "-u", VALUE_AFTER_USER},
    {"curl", "-U", VALUE_AFTER_USER},
    {"curl", "--user", VALUE_AFTER_USER},
    {"curl", "--proxy-user", VALUE_AFTER_USER},
    {"curl", "-b", VALUE_ANYWHERE},
    {"ab", "-A", VALUE_AFTER_USER},
    {"http", "-a", VALUE_AFTER_USER},
};

_Static_assert(ARRAY_LEN(known_options) <= 64, "each has a bit in struct command");

/* What the words so far of one command say about the next. */
struct command {
    uint64_t awaited_options; /* a bit for each of the known_options whose program was named */
    bool has_shell;
    const struct known_option *takes_next; /* or NULL */
    enum secrecy secrecy_of_next;
    bool next_is_script;
};

/* Removes the quotes of the word at `at`, and returns its end. An open quote runs to the end. */
static const char *read_word(const char *at, struct buffer *word) {
    for (char quote = 0; *at && (quote || !strchr(SEPARATORS, *at)); at++) {
        if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = (char)(quote ? 0 : *at);
            continue;
        }
        at += *at == '\\' && at[1] && (!quote || (quote == '"' && strchr("$`\"\\", at[1])));
        buffer_add_byte(word, (uint8_t)*at);
    }
    return at;
}

/* Spells a changed word in the style of the original, which is `length` bytes at `spelled`. */
static void add_respelled(struct buffer *line, const char *word, const char *spelled,
                          size_t length) {
    size_t plain = 0;
    while (plain < length && !strchr("'\"\\", spelled[plain]))
        plain++;
    for (size_t i = 0; i < plain && *word == spelled[i] && *word != *SECRET_MASK; i++)
        buffer_add_byte(line, (uint8_t)*word++);
    if (plain == length || strcmp(word, SECRET_MASK) == 0)
        buffer_add_text(line, word);
    else if (spelled[plain] == '"' && !strpbrk(word, "\"\\"))
        buffer_printf(line, "\"%s\"", word);
    else
        text_add_shell_word(line, word);
}

/* The word with the value that starts at `value` masked, or NULL if that holds no secret. */
static char *mask_known_value(const struct known_option *known, const char *word,
                              const char *value) {
    if (known->form == VALUE_AFTER_USER)
        value = strchr(value, ':') ? strchr(value, ':') + 1 : "";
    return *value ? string_format("%.*s" SECRET_MASK, (int)(value - word), word) : NULL;
}

/* If the word is one of the known_options: it, masked, or NULL where its value is the next word. */
static char *take_known_option(struct command *command, const char *word) {
    for (size_t i = 0; i < ARRAY_LEN(known_options); i++) {
        const struct known_option *known = &known_options[i];
        if (!(command->awaited_options >> i & 1))
            continue;
        bool ends_bundle = known->form == VALUE_AFTER_USER && fnmatch("-[!-]*", word, 0) == 0 &&
                           !strchr(word, ':') && text_ends_with(word, known->option + 1);
        bool is_alone = ends_bundle || strcmp(word, known->option) == 0;
        if (!is_alone && (known->form == VALUE_SEPARATE || !text_starts_with(word, known->option)))
            continue;
        /* A later -p is that of the command which sshpass runs. */
        if (known->form != VALUE_AFTER_USER)
            command->awaited_options &= ~(UINT64_C(1) << i);
        if (!is_alone)
            return mask_known_value(known, word, word + strlen(known->option));
        command->takes_next = known->form == VALUE_ATTACHED ? NULL : known;
        break;
    }
    return NULL;
}

static void note_program(struct command *command, const char *word) {
    static const char *const shells[] = {"sh",  "bash", "dash", "ash",     "zsh",
                                         "ksh", "fish", "su",   "runuser", "flock"};
    const char *name = path_base(word);
    if (*word == '-' || strpbrk(word, "= "))
        return;
    for (size_t i = 0; i < ARRAY_LEN(known_options); i++)
        if (fnmatch(known_options[i].program, name, 0) == 0)
            command->awaited_options |= UINT64_C(1) << i;
    for (size_t i = 0; i < ARRAY_LEN(shells); i++)
        command->has_shell |= strcmp(name, shells[i]) == 0;
}

/* --password may be a switch, with another option after it; but a password may start with a dash.
 */
static bool is_plainly_an_option(const char *word) {
    if (text_starts_with(word, "--"))
        return strchr("=", word[2 + strspn(word + 2, LOWER_CASE "-")]);
    return *word == '-' && strlen(word) <= 2;
}

static char *mask_line(const char *line, unsigned depth);

/* An argument with spaces may itself be arguments, as for ssh or in JAVA_OPTS. */
static char *mask_argument(const char *word, unsigned depth) {
    AUTO_FREE char *masked = secret_values_mask(word);
    return strpbrk(masked, BLANKS "\n") ? mask_line(masked, depth + 1) : TAKE(masked);
}

static char *mask_word(struct command *command, const char *word, unsigned depth) {
    struct command before = *command;
    *command = (struct command){before.awaited_options, before.has_shell};
    char *masked = before.takes_next ? mask_known_value(before.takes_next, word, word) : NULL;
    if (masked)
        return masked;
    if (before.next_is_script)
        return mask_line(word, depth + 1);
    command->secrecy_of_next = secrecy_after_option(word);
    if (!is_plainly_an_option(word) && secrecy_hides(before.secrecy_of_next, word, strlen(word))) {
        if (*word != '-')
            command->secrecy_of_next = SECRECY_NONE;
        return string_copy(SECRET_MASK);
    }
    command->next_is_script = before.has_shell && fnmatch("-*c", word, 0) == 0 && word[1] != '-';
    note_program(command, word);
    masked = take_known_option(command, word);
    return masked ? masked : mask_argument(word, depth);
}

static char *mask_line(const char *line, unsigned depth) {
    if (depth > NESTING_LIMIT)
        return string_copy(SECRET_MASK);
    struct buffer out = {0};
    struct command command = {0};
    AUTO(buffer_free) struct buffer word = {0};
    while (*line) {
        bool is_continued = text_starts_with(line, "\\\n");
        if (is_continued || strchr(SEPARATORS, *line)) {
            if (strchr(COMMAND_ENDS, *line))
                command = (struct command){0};
            buffer_add(&out, line, 1U + is_continued);
            line += 1 + is_continued;
            continue;
        }
        word.len = 0;
        size_t length = (size_t)(read_word(line, &word) - line);
        AUTO_FREE char *masked = mask_word(&command, buffer_string(&word), depth);
        if (strcmp(masked, buffer_string(&word)) == 0)
            buffer_add(&out, line, length);
        else
            add_respelled(&out, masked, line, length);
        line += length;
    }
    return buffer_take_string(&out);
}

char *command_line_mask(const char *line) {
    return mask_line(line, 0);
}

void command_line_add_program(struct buffer *line, const char *path) {
    text_add_shell_word(line, path_base(path));
}

void command_line_drop_arguments(struct run_info *run, struct arena *arena) {
    const char *command = run->target;
    /* Whatever perf sampled, its files have its own command line. */
    if (run->origin == ORIGIN_SCORCH && run->target_kind != TARGET_COMMAND) {
        command = strstr(run->target, TARGET_DURING " ");
        if (!command)
            return;
        command += strlen(TARGET_DURING " ");
    }
    AUTO(buffer_free) struct buffer target = {0};
    AUTO(buffer_free) struct buffer program = {0};
    buffer_add(&target, run->target, (size_t)(command - run->target));
    read_word(command, &program);
    if (program.len)
        command_line_add_program(&target, buffer_string(&program));
    run->target = arena_string(arena, buffer_string(&target));
}
