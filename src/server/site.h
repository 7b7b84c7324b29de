/* What is at each address. All are below /TOKEN/, and the table in site.c lists them. */
#pragma once

#include "server/jobs.h"
#include "server/recent.h"
#include "server/runner.h"
#include "server/server.h"

struct site {
    const struct server_options *options;
    int front; /* a file with the page at the root */
    bool front_is_profile;
    uint64_t front_stamp; /* of the files that it was made from */
    char *own_policy, *profile_policy;
    char *here, *store; /* the current folder, and that for new recordings */
    struct recent recent;
    struct runner runner;
    job_vec jobs;
    bool is_closing;
};

/* Makes the front page. Close the site even if this fails. */
ERROR_RESULT struct error *site_open(struct site *site, const struct server_options *options);
void site_handle(struct site *site, struct request *request);
/* Looks after the child processes. */
void site_step(struct site *site);
/* Answers those that wait, and leaves no later one waiting. */
void site_refuse_requests(struct site *site);
void site_close(struct site *site);
