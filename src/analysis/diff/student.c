#include "analysis/diff/student.h"

#include <math.h>

enum {
    BISECTIONS = 40
};

/* The finite series in the angle whose tangent is t / sqrt(freedom). */
static double tails_at_angle(double angle, unsigned freedom) {
    double cosine = cos(angle), term = freedom % 2 ? cosine : 1, sum = 0;
    for (unsigned power = freedom % 2; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    sum *= sin(angle);
    return fmax(0, 1 - (freedom % 2 ? (angle + sum) / M_PI_2 : sum));
}

double student_tails(double t, unsigned freedom) {
    return tails_at_angle(atan(fabs(t) / sqrt(freedom)), freedom);
}

double student_bound(double tails, unsigned freedom) {
    double low = 0, high = M_PI_2;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(tails_at_angle(middle, freedom) > tails ? &low : &high) = middle;
    }
    return tan(high) * sqrt(freedom);
}
