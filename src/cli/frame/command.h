/* A command is a table: its options fill a settings structure, and its help comes from the same
 * table. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "cli/frame/console.h"

#include <stddef.h>

#define DEFAULT_RECORDING "profile.scorch"

enum exit_status {
    EXIT_USAGE = 2,
    EXIT_THRESHOLD = 3,
    EXIT_SCORCH_FAILED = 125, /* where other statuses belong to the profiled command */
};

struct command_option;

/* Stores `value` in `field`. The parser adds the option's name to an error. */
typedef struct error *option_setter(const struct command_option *option, const char *value,
                                    void *field);

option_setter option_flag;     /* bool */
option_setter option_text;     /* const char * */
option_setter option_texts;    /* string_vec: one for each use of the option */
option_setter option_number;   /* uint64_t, from `least` to `most` */
option_setter option_numbers;  /* u64_vec: likewise, separated by commas */
option_setter option_percent;  /* double, from 0 to 100 */
option_setter option_duration; /* uint64_t, in nanoseconds, at least `least` */
option_setter option_size;     /* uint64_t, in bytes, at least `least` */
option_setter option_choice;   /* unsigned: the index in `choices` */

struct command_option {
    char letter;       /* or 0 */
    const char *name;  /* NULL ends the table */
    const char *value; /* its name in the help, or NULL if the option takes none */
    const char *help;
    option_setter *set;
    size_t offset;
    uint64_t least, most;
    const char *const *choices;   /* ends with NULL */
    void (*release)(void *field); /* for a setter of its own that allocates; or NULL */
};

/* Commands share a group by giving its fields a structure of their own. */
struct option_group {
    const char *title;
    const struct command_option *options; /* NULL ends the table */
    size_t offset;                        /* of that structure within the settings */
};

struct given_option {
    const struct command_option *table, *option;
    const char *value; /* NULL for a flag */
};

struct invocation {
    const char *program; /* "scorch" or "scorch-collect" */
    void *settings;
    VEC(struct given_option) given; /* in the order typed */
    char **words;                   /* what follows the options; ends with NULL */
    size_t word_count;
    struct console console;
    int exit_status; /* for when `run` returns no error */
};

struct command {
    const char *name;
    const char *summary;
    const char *usage; /* what follows the name; one form a line */
    const char *description;
    const char *examples;
    const struct option_group *groups; /* -h and -q are added to every command */
    size_t settings_size;
    const void *defaults; /* NULL for zeros */
    bool runs_a_command;  /* options end at the first word, and with one failure is status 125 */
    struct error *(*run)(struct invocation *call);
};

/* An error that ends the program with EXIT_USAGE. Unless it gets a hint, it points to --help. */
#define usage_error(...) error_with_status(error_new(__VA_ARGS__), EXIT_USAGE)

/* The one of `choices` that `word` is probably a slip for, or NULL. */
const char *closest_word(const char *word, const char *const *choices);

struct program {
    const char *name, *summary, *examples;
    const struct command *const *commands; /* ends with NULL */
    const char *more_commands;             /* a paragraph of the help, or NULL */
};

/* All of `main`: picks the command, runs it, prints its error and returns the exit status. */
int program_run(const struct program *program, int argc, char **argv);
/* Its two halves, for a front end. `argv[0]` is the command's name, and `exit_status` holds for
 * when there is no error. */
ERROR_RESULT struct error *program_run_command(const struct program *program,
                                               const struct command *command, int argc, char **argv,
                                               int *exit_status);
int program_finish(struct error *err, int exit_status);
