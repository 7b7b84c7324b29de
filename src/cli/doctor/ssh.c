#include "cli/doctor/ssh.h"

#include "collect/target/launch.h"
#include "remote/remote.h"

#include <unistd.h>

static struct error *examine(struct remote *remote, const struct ssh_target *target,
                             const struct doctor_settings *settings) {
    struct error *err = remote_connect(remote, target);
    if (err)
        return err;
    AUTO_VEC string_vec words = {0};
    vec_push(&words, "doctor");
    if (settings->self_test)
        vec_push(&words, "--self-test");
    remote_run(remote, &words, (const int[]){-1, -1, -1, -1});
    while (!err && !remote_has_ended(remote))
        err = remote_step(remote);
    if (!err && (remote->news.exit_status || !remote->news.abilities))
        return error_hint(error_new("the collector on %s ended with status %d", target->host,
                                    remote->news.exit_status),
                          "run `scorch-collect doctor` there");
    return err;
}

struct error *ssh_doctor_run(struct invocation *call, const struct ssh_target *target,
                             const struct doctor_settings *settings) {
    if (settings->fix)
        return error_hint(usage_error("--fix changes only this machine"),
                          "scorch doctor --ssh %s, and run what it shows there", target->host);
    reserve_standard_descriptors();
    AUTO(remote_close) struct remote remote;
    struct error *err = examine(&remote, target, settings);
    if (err && err->exit_status)
        return err; /* interrupted */
    check_vec *checks = &remote.news.checks;
    if (err) {
        checks_free(checks);
        check_add(checks, "ssh", err->hint ? err->hint : "try again", "%s", err->message);
    } else if (!settings->self_test) {
        check_add(checks, "ssh", NULL, "the login works, and the collector runs%s",
                  remote.is_root ? " as root" : "");
    }
    AUTO_FREE char *place = string_format("on %s", target->host);
    doctor_print(call, settings, checks, err ? 1 : remote.news.abilities, place);
    error_free(err);
    return NULL;
}
