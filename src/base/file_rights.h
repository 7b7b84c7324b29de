/* Opens files whose paths someone else chose, without lending them root's rights.
 *
 * Each of these is like file_open_regular, and for other users than root the first three are no
 * more than that. Root follows a symbolic link of another user with that user's rights. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

/* A user who may read only what everyone may. */
#define OWNER_UNKNOWN UINT64_C(65534)

/* Root opens it as `namer`, the user who chose the path. */
int file_open_as(const char *path, uint64_t namer);
/* `folder` is the caller's own choice, and is trusted. */
int file_open_below(const char *folder, const char *rest);
/* Like file_open_below if `path` is below one of the `given` folders, and does not climb out of it
 * by "..". Otherwise like file_open_as. */
int file_open_named(const char *path, uint64_t namer, const string_vec *given);
/* Refuses a symbolic link anywhere in `rest`, with ELOOP. */
int file_open_without_links(int folder, const char *rest);

/* Who chose the paths that a file of this owner holds. Whoever ran sudo counts as root. */
uint32_t file_namer(uint32_t owner);
/* False unless this is root, by way of another user's sudo. */
bool file_sudo_user(uint32_t *user, uint32_t *group);
/* Whoever ran sudo will want to read a private result without it. False if their quota is full. */
bool file_give_to_sudo_user(int fd);
