/* What `session status` prints. */
#pragma once

#include "session/outbox.h"

void print_session_text(const struct session_status *status, const struct session_folder *folder);
void print_session_json(const struct session_status *status, const struct session_folder *folder);
/* What has gone wrong with the command of --then, or "". The caller frees it. */
char *outbox_trouble(const struct outbox_status *outbox);
