/* What people who know perf type, and what does that job here. */
#pragma once

/* `word` is an option of `command`, with its dashes, or with a NULL `command` one of perf's
 * commands. NULL if it is neither. */
const char *perf_habit_hint(const char *command, const char *word);
