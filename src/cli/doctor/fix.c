#include "cli/doctor/fix.h"

#include "machine/system.h"

#include <ctype.h>
#include <unistd.h>

/* The first letter of the answer. Reads no further than its line, which leaves the rest to sudo. */
static int ask(const char *question) {
    fprintf(stderr, "%s ", question);
    char first = 0;
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n';)
        if (!first && !isspace((unsigned char)byte))
            first = byte;
    if (!isatty(STDIN_FILENO))
        fputc('\n', stderr);
    return tolower((unsigned char)first);
}

static struct error *run_shell(const char *command) {
    AUTO_FREE char *script = string_format("PATH=$PATH:/usr/sbin:/sbin; %s >&2", command);
    if (system(script) == 0) /* NOLINT(cert-env33-c): the text is made of constants */
        return NULL;
    return error_hint(error_new("the change failed"), "have an administrator run: %s", command);
}

static struct error *offer(const struct check *check, bool *accepted) {
    AUTO_FREE char *now = sysctl_command(check->cure, false);
    AUTO_FREE char *later = sysctl_command(check->cure, true);
    fprintf(stderr, "%s: %s\nThis applies to every user of the machine:\n  y  %s\n  p  %s; %s\n",
            check->name, check->detail, now, now, later);
    int answer = ask("Change it until the next boot (y), permanently (p), or not (N)?");
    *accepted = answer == 'y' || answer == 'p';
    struct error *err = *accepted ? run_shell(now) : NULL;
    if (!err && answer == 'p')
        err = run_shell(later);
    fputc('\n', stderr);
    return err;
}

/* A setting that was declined is not offered again, at that value or a more permissive one. */
static bool was_declined(const string_vec *declined, const char *name) {
    vec_for_each (known, declined)
        if (strcmp(*known, name) == 0)
            return true;
    return false;
}

struct error *doctor_fix(void) {
    if (system_is_container())
        return error_hint(error_new("kernel settings belong to the container's host"),
                          "run `scorch doctor`, and follow its advice on the host");
    AUTO_VEC string_vec declined = {0};
    size_t offers = 0;
    /* A change can settle later checks too, so they are made anew each time. */
    for (size_t next = 0;; next++, offers++) {
        AUTO(checks_free) check_vec checks = {0};
        checks_of_abilities(&checks);
        checks_of_setup(&checks);
        while (next < checks.len && (!checks.items[next].cure.name ||
                                     was_declined(&declined, checks.items[next].cure.name)))
            next++;
        if (next >= checks.len)
            break;
        bool accepted;
        struct error *err = offer(&checks.items[next], &accepted);
        if (err)
            return err;
        if (!accepted)
            vec_push(&declined, checks.items[next].cure.name);
    }
    if (!offers)
        fputs("No kernel setting needs changing.\n\n", stderr);
    return NULL;
}
