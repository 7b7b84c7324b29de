/* The commands as they run under `serve`: they tell the host what they would tell a user. */
#pragma once

#include "link/message.h"
#include "link/packet.h"

/* Each stream before this has the descriptor of its number. On this one, a packet is a message. A
 * MESSAGE_FILE holds a module's id, and comes with the descriptor of its file. */
enum {
    SERVED_CHANNEL = STREAM_RECORDING + 1,
    SERVED_PACKET_LIMIT = 8192,
};

/* Like `main`. */
int served_run(int argc, char **argv);
