/* `report --view heap`: bytes, blocks and the peak of each allocation site. */
#pragma once

#include "output/report.h"
#include "recording/heap_events.h"

ERROR_RESULT struct error *heap_check(const struct selection *selection);
ERROR_RESULT struct error *heap_text(const struct report *report, const struct terminal *terminal);
ERROR_RESULT struct error *heap_rows(const struct report *report, FILE *stream, struct json *json);
