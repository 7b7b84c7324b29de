/* The summary: what was run, where its time went, what to beware of, and what to type next. */
#pragma once

#include "output/report.h"

ERROR_RESULT struct error *summary_text(const struct report *report,
                                        const struct terminal *terminal);
ERROR_RESULT struct error *summary_rows(const struct report *report, FILE *stream,
                                        struct json *json);
/* The shorter form that ends a recording, which may have no samples. */
ERROR_RESULT struct error *summary_closing(const struct report *report,
                                           const struct terminal *terminal);
