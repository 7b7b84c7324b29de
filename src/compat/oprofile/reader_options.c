#include "compat/oprofile/reader_options.h"

#define AT(field) offsetof(struct reader_options, field)

static const char *const merge_names[] = {"cpu", "lib", "tid", "tgid", "unitmask", "all", NULL};

const struct command_option session_dir_options[] = {
    {0, "session-dir", "DIR", "where to read (default ./oprofile_data, or else /var/lib/oprofile)",
     option_text, AT(session_dir)},
    {'p', "image-path", "DIRS", "more folders with binaries and debug files", option_texts,
     AT(image_paths)},
    {'R', "root", "DIR", "a copy of the profiled machine's files", option_text, AT(root)},
    VERBOSE_OPTION("LEVELS"),
    {0},
};

const struct command_option selection_options[] = {
    {'m', "merge", "KINDS", "add up what was separated", option_choices, AT(merges),
     .choices = merge_names},
    {'t', "threshold", "PERCENT", "leave out what has a smaller share", option_percent,
     AT(threshold)},
    {'i', "include-symbols", "NAMES", "only these symbols", option_texts, AT(included)},
    {'e', "exclude-symbols", "NAMES", "not these symbols", option_texts, AT(excluded)},
    {'x', "exclude-dependent", NULL, "leave out an application's libraries and kernel time",
     option_flag, AT(exclude_dependent)},
    {'D', "demangle", "HOW", "how to spell the names of C++ and Rust", option_choice,
     AT(demangling), .choices = (const char *const[]){"normal", "none", "smart", NULL}},
    {0},
};
