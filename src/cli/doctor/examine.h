/* The `doctor` command on this machine, shared by scorch and scorch-collect. */
#pragma once

#include "cli/frame/command.h"
#include "doctor/checks.h"

struct doctor_settings {
    unsigned format;
    bool fix, self_test;
};

extern const struct command_option doctor_options[];

#define DOCTOR_SUMMARY "say what can be profiled here, and how to unlock the rest"
#define DOCTOR_DESCRIPTION                                                                         \
    "Checks the kernel, this user's rights and the installation. For all that does not work it\n"  \
    "gives the least change that would do. Exits with 1 if nothing at all can be profiled.\n"      \
    "\n"                                                                                           \
    "--self-test instead runs small workloads with known answers through each way of measuring,\n" \
    "and says which can be trusted. Exits with 1 if one is wrong, or could not be tested."

/* Appends the checks that the settings ask for. Returns how many come before those of the set-up.
 */
size_t doctor_make_checks(struct invocation *call, const struct doctor_settings *settings,
                          check_vec *checks);
/* Also sets the exit status. The first `abilities` checks, at least one, are kinds of profiling, or
 * the methods of a self-test. */
void doctor_print(struct invocation *call, const struct doctor_settings *settings,
                  const check_vec *checks, size_t abilities, const char *place);

ERROR_RESULT struct error *doctor_examine(struct invocation *call,
                                          const struct doctor_settings *settings);
