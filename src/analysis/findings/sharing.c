/* The rule on cache lines that threads share. */
#include "analysis/memory/sharing.h"

#include "analysis/findings/findings.h"

enum {
    MOST_LINES = 2
};

void findings_of_sharing(const struct selection *selection, struct findings *findings) {
    if (!profile_address_flags(selection->profile))
        return;
    AUTO(sharing_free) struct sharing sharing;
    sharing_make(selection, &sharing);
    for (size_t i = 0; i < sharing.lines.len && i < MOST_LINES; i++) {
        const struct shared_line *line = &sharing.lines.items[i];
        AUTO_FREE char *advice = sharing_advice(line);
        struct finding finding = {
            .code = line->is_false ? "false-sharing" : "true-sharing",
            .view = "sharing",
            .subject = line->object ? line->object->name : "[unknown]",
            .advice = advice,
            .share = (double)line->samples / (double)sharing.samples,
            .is_estimate = !sharing.is_measured,
        };
        vec_for_each (part, &line->parts)
            if (part->writes && part->places.len && !finding.function)
                finding_set_place(&finding, selection->profile, part->places.items[0]);
        findings_add(findings, finding, "%s sharing in %s, between %s threads",
                     line->is_false ? "False" : "True", finding.subject,
                     text_count(line->tids.len).text);
    }
}
