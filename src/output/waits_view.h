/* The places that wait, and how the threads' wall time splits. */
#pragma once

#include "output/report.h"

ERROR_RESULT struct error *waits_text(const struct report *report, const struct terminal *terminal);
ERROR_RESULT struct error *waits_rows(const struct report *report, FILE *stream, struct json *json);
/* The part of a summary that a recording with waits adds. */
void print_waits_summary(const struct report *report, const struct terminal *terminal);
ERROR_RESULT struct error *waits_view_check(const struct selection *selection);
