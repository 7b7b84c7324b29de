/* The JSON writer, and the members that every document about a profile has. */
#pragma once

#include "analysis/findings/findings.h"
#include "base/json.h"

/* Two members: `warnings`, the sentences, and `caveats`, with the code and hint of each. */
void json_caveats(struct json *json, const caveat_vec *caveats);
void json_finding_members(struct json *json, const struct finding *finding);
/* The member `findings`. */
void json_findings(struct json *json, const struct findings *findings);
/* The members that describe the machine of a run. */
void json_machine(struct json *json, const struct run_info *run);
