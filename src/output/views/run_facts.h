/* What was run and how it was sampled, as the summary, `info` and the heads of views tell it. */
#pragma once

#include "analysis/caveats/caveats.h"
#include "output/data/json.h"
#include "output/table.h"

/* One line, or several where it wraps, with `title` in a column of its own. */
__attribute__((format(printf, 3, 4))) void print_fact(const struct terminal *terminal,
                                                      const char *title, const char *format, ...);
/* The target, the wall and CPU time, and how the run ended. */
void print_run(const struct terminal *terminal, const struct selection *selection);
/* Such as "1.20 s wall, 3.52 s CPU; exit status 1". The caller frees it. */
char *run_times_text(const struct selection *selection);
/* Such as "1,200 of cycles at 999 Hz". The caller frees it. */
char *event_description(const struct profile *profile, uint8_t event);
void print_event(const struct terminal *terminal, const struct profile *profile, uint8_t event);
/* What 100% stands for. */
void print_selection(const struct terminal *terminal, const struct selection *selection);
void print_findings(const struct terminal *terminal, const struct findings *findings);
void print_caveats(const struct terminal *terminal, const caveat_vec *caveats);

const char *unit_name(uint64_t unit);

/* Members for the target, the wall and CPU time, and how the run ended. */
void json_run(struct json *json, const struct selection *selection);
/* The member `cpu_time`: the account of it, or null. */
void json_cpu_time(struct json *json, const struct selection *selection);
