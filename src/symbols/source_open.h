/* Opens a file that someone else's binary names, with no more rights than that someone has. */
#pragma once

#include <stdint.h>

/* An owner who may read only what everyone may. */
#define OWNER_UNKNOWN UINT64_C(65534)

/* Like file_open_regular. Root opens it as `owner`; other users open it as themselves. */
int source_open_as(const char *path, uint64_t owner);
