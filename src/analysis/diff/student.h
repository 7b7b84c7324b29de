/* Student's t distribution, for whole degrees of freedom from 1 on. */
#pragma once

/* The chance of a value at least as far from 0 as `t`, on either side. */
double student_tails(double t, unsigned freedom);
/* The positive `t` for which that chance is `tails`. */
double student_bound(double tails, unsigned freedom);
