/* The commands of other profilers that Scorch answers to. Each is the scorch program, reached
 * through a link of that name or as `scorch NAME`. */
#pragma once

#include <stdbool.h>

/* Runs the front end that the program's name or its first word asks for. False if none does. */
bool front_end_dispatch(int argc, char **argv, int *exit_status);
/* A paragraph for `scorch --help`, which the caller frees. */
char *front_ends_describe(void);
