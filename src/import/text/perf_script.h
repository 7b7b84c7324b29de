/* Turns the text of `perf script`, with any choice of fields, into a recording. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* `text` holds no NUL. It is judged by its first lines. */
bool perf_script_recognise(struct span text);
/* Writes the recording to `fd`, an empty file. Text that names neither frames nor events is
 * refused. */
ERROR_RESULT struct error *perf_script_convert(struct span text, int fd);
