/* What `session status` prints. */
#pragma once

#include "session/link.h"

void print_session_text(const struct session_status *status, const struct session_folder *folder);
void print_session_json(const struct session_status *status, const struct session_folder *folder);
