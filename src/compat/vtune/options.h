/* VTune's command line: `vtune -ACTION [-OPTION...] [[--] COMMAND...]`. */
#pragma once

#include "cli/frame/command.h"

enum vtune_action {
    ACTION_COLLECT = 1 << 0,
    ACTION_COMMAND = 1 << 1,
    ACTION_FINALIZE = 1 << 2,
    ACTION_REPORT = 1 << 3,
};

/* Values are as typed, or NULL. */
struct vtune_settings {
    const char *collect, *command, *report;
    bool finalize, help, version, quiet;
    const char *result_dir, *user_data_dir;
    string_vec search_dirs, source_search_dirs;

    const char *target_pid, *target_system, *duration, *resume_after, *cpu_mask, *app_working_dir;
    bool start_paused, analyze_system, no_summary, return_app_exitcode;
    string_vec knobs;

    const char *format, *csv_delimiter, *report_output, *group_by, *limit, *time_filter;
    const char *inline_mode, *call_stack_mode;
    string_vec columns, filters;
};

struct vtune_call {
    const char *program;
    enum vtune_action action;
    struct vtune_settings settings;
    char **words; /* the command; ends with NULL */
    struct console console;
    int exit_status; /* for when there is no error */
};

/* Notes the options that mean nothing here, and refuses those that would change the result. Free
 * the call even if this fails. */
ERROR_RESULT struct error *vtune_parse(int argc, char **argv, struct vtune_call *call);
void vtune_call_free(struct vtune_call *call);
void vtune_print_options(FILE *stream);

/* The error for something of VTune's that Scorch lacks. */
__attribute__((returns_nonnull)) struct error *vtune_refusal(const char *option, const char *value,
                                                             const char *nearest);
