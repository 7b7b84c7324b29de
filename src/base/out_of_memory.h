/* The last chance to undo something, such as a terminal's modes, before memory.c ends the program.
 */
#pragma once

#include <signal.h>

/* Raised before the message is printed. It does nothing unless it is handled, and the handler must
 * not allocate. */
#define OUT_OF_MEMORY_SIGNAL SIGURG
/* For a handler that has more to say, and ends the program itself. */
#define OUT_OF_MEMORY_MESSAGE                                                                      \
    "scorch: out of memory\n  try: free some memory, or raise `ulimit -v`\n"
