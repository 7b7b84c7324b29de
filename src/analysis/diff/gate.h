/* Whether a diff shows a rise of more than a limit, shows that there is none, or cannot tell. */
#pragma once

#include "analysis/diff/diff.h"

struct diff_gate {
    double limit; /* a fraction */
    bool failing_wholes[WHOLE_MEASURES];
    u32_vec failing_rows; /* of the sizeable ones; own code first */
    bool is_decided;      /* it fails, or the runs rule such a rise of the whole out */
};

/* Adds a caveat if it is not decided. The caller frees the rows. */
struct diff_gate diff_gate(struct diff *diff, double limit);
bool diff_gate_fails(const struct diff_gate *gate);
/* "the total", "the CPU time" or "the elapsed time". */
extern const char *const whole_names[WHOLE_MEASURES];
/* The measure by which a failing row fails. */
enum row_measure diff_failing_measure(const struct diff *diff, uint32_t number, double limit);

/* Whether more runs are unlikely to change the answer at that threshold. Without `is_gate`, a fall
 * matters as much as a rise. It may be asked again and again as runs are added, since it stops only
 * on changes that are certain, or where none is significant. */
bool diff_is_settled(const struct diff *diff, double threshold, bool is_gate);
