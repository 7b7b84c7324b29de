/* Packets on a local socket, each of which may carry a descriptor. */
#pragma once

#include "base/cursor.h"

#include <sys/types.h>

/* `fd` is -1 for none, and stays the caller's. */
bool packet_send(int socket, struct span bytes, int fd);
/* Returns as recv does. `*fd` is the caller's; it is -1 if none came, or if it would not fit under
 * the limit on open files. */
ssize_t packet_receive(int socket, void *bytes, size_t size, int *fd);
