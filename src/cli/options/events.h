/* The options that say what to measure, -e and -A, shared by `record` and `stat`. */
#pragma once

#include "cli/frame/command.h"
#include "collect/plan.h"
#include "events/names.h"

struct event_settings {
    string_vec lists;
    unsigned analysis; /* in the table of analyses; 0 is hotspots */
    unsigned memory_method;
};

extern const struct command_option event_options[];

/* Appends the analysis's events and then the named ones, in the plan's arena. For hotspots with no
 * named event that is none, and it costs nothing. */
ERROR_RESULT struct error *events_plan(const struct event_settings *settings, struct plan *plan);
/* For when no rate was asked for: what the kernel counts one by one is sampled every time. */
void events_set_usual_rates(struct plan *plan);

/* libpfm4 in scorch; NULL in scorch-collect. */
const struct event_library *vendor_events(void);
/* Zydis in scorch; NULL in scorch-collect. */
site_decoder *access_site_decoder(void);
