/* The rule on cache lines that threads share. */
#include "analysis/memory/sharing.h"

#include "analysis/findings/findings.h"

/* A line on which few samples land is a finding only in hot code that writes to it often. */
#define LEAST_CODE_SHARE 0.05
#define LEAST_WRITE_DENSITY 0.0005

enum {
    MOST_LINES = 2
};

void findings_of_sharing(const struct selection *selection, struct findings *findings) {
    if (!profile_address_flags(selection->profile))
        return;
    AUTO(sharing_free) struct sharing sharing;
    sharing_make(selection, &sharing);
    size_t count = 0;
    vec_for_each (line, &sharing.lines) {
        double code_share = sharing_code_share(&sharing, line);
        bool slows_its_code = line->is_false && code_share >= LEAST_CODE_SHARE &&
                              line->write_density >= LEAST_WRITE_DENSITY;
        if ((!slows_its_code && line->samples <= SHARING_WINDOWS) || count++ >= MOST_LINES)
            continue;
        AUTO_FREE char *advice = sharing_advice(line);
        struct finding finding = {
            .code = line->is_false ? "false-sharing" : "true-sharing",
            .view = "sharing",
            .subject = line->object ? line->object->name : "[unknown]",
            .advice = advice,
            .share = slows_its_code ? code_share : (double)line->samples / (double)sharing.samples,
            .is_estimate = !sharing.is_measured,
        };
        finding_set_place(&finding, selection->profile, line->place);
        findings_add(findings, finding, "%s sharing in %s, between %s threads",
                     line->is_false ? "False" : "True", finding.subject,
                     text_count(line->tids.len).text);
    }
}
