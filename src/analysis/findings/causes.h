/* The rules that any recording of CPU time allows: how much of it goes to each of the causes in
 * signs.h, and for which line of own code. */
#pragma once

#include "analysis/findings/findings.h"

void findings_of_causes(const struct selection *selection, struct findings *findings);
