/* Unpacks a gzip file, within a limit against those that were made to fill a disk. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

bool gzip_recognise(struct span start);
/* Writes the content of all its members to `fd`. `given_size` is that of the user's file, which is
 * less than that of `packed` if this was unpacked from it. */
ERROR_RESULT struct error *gunzip(struct span packed, uint64_t given_size, int fd);
