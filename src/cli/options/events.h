/* The options that say what to measure, -e and -A, shared by `record` and `stat`. */
#pragma once

#include "cli/frame/command.h"
#include "collect/plan.h"
#include "events/names.h"
#include "probes/accesses/emulation.h"
#include "probes/accesses/site.h"

struct event_settings {
    string_vec lists;
    unsigned analyses; /* a bit for each row of the table of analyses */
    unsigned memory_method;
    bool is_exact;
};

extern const struct command_option event_options[];

/* Checks that the analyses go together, without a look at this machine. */
ERROR_RESULT struct error *event_settings_check(const struct event_settings *settings);
/* The name of a chosen analysis that needs samples, and not only counts; or NULL. */
const char *events_sampling_analysis(const struct event_settings *settings);
/* Makes that check too. Adds the analyses' probes and events, and then the named events, in the
 * plan's arena. With neither option that is none, and it costs nothing. */
ERROR_RESULT struct error *events_plan(const struct event_settings *settings, struct plan *plan);
/* For when no rate was asked for: what the kernel counts one by one is sampled every time. */
void events_set_usual_rates(struct plan *plan);

/* libpfm4 in scorch; NULL in scorch-collect. */
const struct event_library *vendor_events(void);
/* Zydis in scorch; NULL in scorch-collect. */
site_decoder *access_site_decoder(void);
emulator *access_emulator(void);
