#include "cli/doctor/examine.h"

#include "base/json.h"
#include "base/text.h"
#include "cli/doctor/fix.h"
#include "cli/frame/formats.h"
#include "cli/options/events.h"
#include "doctor/self_test.h"

const struct command_option doctor_options[] = {
    {0, "format", "FORMAT", "how to print", option_choice, offsetof(struct doctor_settings, format),
     .choices = text_or_json},
    {0, "fix", NULL, "offer each change to a kernel setting, and make those that you accept",
     option_flag, offsetof(struct doctor_settings, fix)},
    {0, "self-test", NULL, "test the timer and the counters on known answers, in about ten seconds",
     option_flag, offsetof(struct doctor_settings, self_test)},
    {0},
};

static const struct {
    const char *key, *mark;
} trust_words[TRUST_COUNT] = {
    [TRUST_TRUSTED] = {"trusted", "trusted"},
    [TRUST_WRONG] = {"wrong", "WRONG"},
    [TRUST_ABSENT] = {"absent", "absent"},
    [TRUST_UNTESTED] = {"untested", "UNTESTED"},
};

static void print_json(const check_vec *checks, size_t abilities) {
    struct json json = {stdout};
    json_object(&json, NULL);
    json_array(&json, "checks");
    for (size_t i = 0; i < checks->len; i++) {
        const struct check *check = &checks->items[i];
        json_object(&json, NULL);
        json_string(&json, "name", check->name);
        json_string(&json, "kind", check->trust ? "method" : i < abilities ? "ability" : "setup");
        if (check->trust)
            json_string(&json, "verdict", trust_words[check->trust].key);
        json_bool(&json, "ok", check->ok);
        json_string(&json, "detail", check->detail);
        json_string(&json, "fix", check->fix);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

static void print_indented(const char *text) {
    AUTO_FREE char *lines = string_copy(text);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        AUTO(buffer_free) struct buffer printable = {0};
        text_add_printable(&printable, line);
        printf("         %s\n", buffer_string(&printable));
    }
}

static void print_fix(const check_vec *checks, const struct check *check) {
    for (const struct check *earlier = checks->items; earlier < check; earlier++) {
        if (strcmp(earlier->fix, check->fix) == 0) {
            printf("         (the same fix as for %s)\n", earlier->name);
            return;
        }
    }
    print_indented(check->fix);
}

static void print_text(const check_vec *checks, size_t abilities, const char *place) {
    for (size_t i = 0; i < checks->len; i++) {
        const struct check *check = &checks->items[i];
        if (i == 0)
            printf("What this user can profile %s\n", place);
        else if (i == abilities)
            puts("\nSet-up");
        const char *verdict = i < abilities ? (check->ok ? "yes" : "NO")
                              : check->ok   ? "ok"
                                            : "WARN";
        AUTO_FREE char *label = string_format("  %-4s %-15s ", verdict, check->name);
        text_print_message(stdout, label, check->detail, NULL);
        if (*check->fix)
            print_fix(checks, check);
    }
}

static void print_self_test(const check_vec *checks, const char *place) {
    printf("How each method measured workloads with known answers %s\n", place);
    size_t counts[TRUST_COUNT] = {0};
    vec_for_each (check, checks) {
        counts[check->trust]++;
        AUTO_FREE char *label =
            string_format("  %-8s %-15s ", trust_words[check->trust].mark, check->name);
        text_print_message(stdout, label, check->detail, NULL);
        if (check->trust == TRUST_WRONG)
            text_print_message(stdout, "           so: ", check->fix, NULL);
    }
    printf("\n%zu trusted, %zu wrong, %zu absent", counts[TRUST_TRUSTED], counts[TRUST_WRONG],
           counts[TRUST_ABSENT]);
    if (counts[TRUST_UNTESTED])
        printf(", %zu untested; `scorch doctor` says what this user may do",
               counts[TRUST_UNTESTED]);
    putchar('\n');
}

static bool is_self_test(const check_vec *checks) {
    vec_for_each (check, checks)
        if (!check->trust)
            return false;
    return true;
}

static bool has_failed(const check_vec *checks) {
    vec_for_each (check, checks)
        if (check->trust == TRUST_WRONG || check->trust == TRUST_UNTESTED)
            return true;
    return !checks->items[0].ok;
}

void doctor_print(struct invocation *call, const struct doctor_settings *settings,
                  const check_vec *checks, size_t abilities, const char *place) {
    if (settings->format == FORMAT_JSON)
        print_json(checks, abilities);
    else if (is_self_test(checks))
        print_self_test(checks, place);
    else
        print_text(checks, abilities, place);
    call->exit_status = has_failed(checks) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void announce(void *console, const char *method) {
    console_status(console, "Testing %s", method);
}

size_t doctor_make_checks(struct invocation *call, const struct doctor_settings *settings,
                          check_vec *checks) {
    if (settings->self_test) {
        self_test_run(&(struct self_test){.decode_site = access_site_decoder(),
                                          .announce = announce,
                                          .context = &call->console},
                      checks);
        console_clear_status(&call->console);
        return checks->len;
    }
    checks_of_abilities(checks);
    size_t abilities = checks->len;
    checks_of_setup(checks);
    return abilities;
}

struct error *doctor_examine(struct invocation *call, const struct doctor_settings *settings) {
    if (settings->fix && settings->format != FORMAT_TEXT)
        return usage_error("--fix asks questions, so it goes with --format text only");
    struct error *err = settings->fix ? doctor_fix() : NULL;
    if (err)
        return err;
    AUTO(checks_free) check_vec checks = {0};
    size_t abilities = doctor_make_checks(call, settings, &checks);
    doctor_print(call, settings, &checks, abilities, "here");
    return NULL;
}
