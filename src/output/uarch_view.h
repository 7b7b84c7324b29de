/* The uarch view: how well the processor ran the code, overall and row by row. */
#pragma once

#include "analysis/event_table.h"
#include "output/report.h"

/* Whether the profile has the events for it. */
bool uarch_applies(const struct profile *profile);
ERROR_RESULT struct error *uarch_check(const struct selection *selection);
ERROR_RESULT struct error *uarch_text(const struct report *report, const struct terminal *terminal);
ERROR_RESULT struct error *uarch_rows(const struct report *report, FILE *stream, struct json *json);

/* The ratios and the slots of the whole selection, if it has any. */
void print_uarch_overall(const struct terminal *terminal, const struct event_table *events);
