/* Turns folded stacks, lines of "root;...;leaf COUNT", into a recording. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* Writes the recording to `fd`. `text` holds no NUL. The error for text that is not folded stacks
 * at all says that it is no profile, since this is the last format to be tried. */
ERROR_RESULT struct error *folded_convert(struct span text, int fd);
