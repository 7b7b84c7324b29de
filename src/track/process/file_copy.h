/* Moves a mapped file into a private copy, which nobody can overwrite and which pins no mount. The
 * copy is mapped in the original's place, so whatever points into the file's bytes stays valid. */
#pragma once

#include "track/process/mapped_file.h"

/* Makes the copy's empty file, if there is room for it. Then `is_copying` is set. */
bool file_copy_begin(struct mapped_file *file);
/* Copies up to `limit` more bytes. When `is_copying` ends, `is_copy` tells whether it succeeded. */
void file_copy_advance(struct mapped_file *file, uint64_t limit);
