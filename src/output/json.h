/* The JSON writer, and the members that every document about a profile has. */
#pragma once

#include "analysis/caveats.h"
#include "base/json.h"

/* Two members: `warnings`, the sentences, and `caveats`, with the code and hint of each. */
void json_caveats(struct json *json, const caveat_vec *caveats);
