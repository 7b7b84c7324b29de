/* The tree view, from callers down, and the callers view, from chosen functions up. */
#pragma once

#include "output/report.h"

ERROR_RESULT struct error *tree_text(const struct report *report, const struct terminal *terminal);
ERROR_RESULT struct error *tree_rows(const struct report *report, FILE *stream, struct json *json);
ERROR_RESULT struct error *callers_text(const struct report *report,
                                        const struct terminal *terminal);
ERROR_RESULT struct error *callers_rows(const struct report *report, FILE *stream,
                                        struct json *json);
