/* From the words that name recordings to their paths. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

#include <stdbool.h>

struct input_paths {
    string_vec paths;
    struct arena arena;
};

/* A word is a file, a folder of recordings or, if nothing has that name, a pattern with wildcards
 * or with %r, %h and %p. Folders and patterns give their files in the order of the numbers in their
 * names, and leave out the NAME.old of earlier runs. */
ERROR_RESULT struct error *input_paths_add(struct input_paths *inputs, const char *word);
/* Whether the first file that the word names is a recording. */
bool input_leads_to_recording(const char *word);
void input_paths_free(struct input_paths *inputs);
/* Whether it is a regular file that starts as a recording does. */
bool input_is_recording(const char *path);
