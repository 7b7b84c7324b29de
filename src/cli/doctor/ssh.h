/* `doctor --ssh`: the way to the target, and then the collector's checks there. */
#pragma once

#include "cli/doctor/examine.h"
#include "remote/ssh.h"

ERROR_RESULT struct error *ssh_doctor_run(struct invocation *call, const struct ssh_target *target,
                                          const struct doctor_settings *settings);
