#include "doctor/checks.h"

#include "base/buffer.h"

void check_add(check_vec *checks, const char *name, const char *fix, const char *format, ...) {
    vec_push(checks, (struct check){name, !fix, FORMATTED(format), string_copy(fix ? fix : "")});
}

void check_set_cure(check_vec *checks, struct sysctl cure) {
    struct check *check = vec_last(checks);
    free(check->fix);
    check->fix = sysctl_advice(cure);
    check->cure = cure;
}

void checks_free(check_vec *checks) {
    vec_for_each (check, checks) {
        free(check->detail);
        free(check->fix);
    }
    vec_free(checks);
}
