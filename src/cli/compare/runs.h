/* Records two commands by turns, each run by a `scorch record` of its own. */
#pragma once

#include "analysis/diff/repeats.h"
#include "cli/frame/command.h"

/* It starts as `{0}`. */
struct turns {
    string_vec record_words; /* from "record" to its last option; the caller's to fill in */
    string_vec commands[2];
    const char *texts[2];
    char *folder;
    char *side_folders[2]; /* which hold 0001.scorch and so on */
    bool is_temporary;
    size_t pairs; /* that are recorded */
    struct arena arena;
};

/* Splits the commands, and makes `folder`, or a temporary one if that is NULL. From now on a signal
 * that would end the program only makes turns_were_interrupted true. */
ERROR_RESULT struct error *turns_open(struct turns *turns, char *const texts[2],
                                      const char *folder);
/* Runs each command once, and keeps neither recording. */
ERROR_RESULT struct error *turns_warm_up(struct turns *turns);
/* Which goes first alternates, so that neither a trend nor what one run leaves in the caches
 * favours a side. A pair that is interrupted is dropped whole, which is no failure. */
ERROR_RESULT struct error *turns_add_pair(struct turns *turns);
/* The signal, or 0. */
int turns_were_interrupted(void);
/* Removes a temporary folder. */
void turns_close(struct turns *turns);
