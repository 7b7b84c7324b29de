#include "server/recipe.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "server/words.h"
#include "track/process/proc.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum {
    NAME_LENGTH = 40
};

/* ssh takes the first value that it is given for an option. */
static const char no_questions[] = "BatchMode=yes", default_timeout[] = "ConnectTimeout=15";
/* Without a duration it serves only the stop button, for which a terminal has Ctrl-C. */
static const char terminate[] = "--terminate";

static const char *field(struct recipe *recipe, const struct form *form, const char *name) {
    recipe->field = name;
    const char *value = form_value(form, name);
    value += strspn(value, " \t");
    size_t length = strlen(value);
    while (length && isblank((uint8_t)value[length - 1]))
        length--;
    return arena_copy(&recipe->arena, value, length);
}

static const char *keep(struct recipe *recipe, char *text) {
    const char *kept = arena_string(&recipe->arena, text);
    free(text);
    return kept;
}

static void add_option(struct recipe *recipe, const char *name, const char *value) {
    vec_push(&recipe->words, name);
    vec_push(&recipe->words, value);
}

struct error *recipe_machine(const struct form *form, struct recipe *recipe) {
    *recipe = (struct recipe){0};
    const char *host = field(recipe, form, "host");
    if (!*host)
        return NULL;
    struct error *err = ssh_check_host(host);
    if (err)
        return error_hint(err, "USER@HOST, with a port among the ssh options: Port=2222");
    recipe->ssh = (struct ssh_target){host, .sudo = *form_value(form, "sudo") != '\0'};
    vec_push(&recipe->ssh.options, no_questions);
    err = words_split(field(recipe, form, "ssh_options"), getenv("HOME"), &recipe->arena,
                      &recipe->ssh.options);
    if (err)
        return err;
    vec_for_each (option, &recipe->ssh.options)
        if (!isalpha((uint8_t)(*option)[0]) || !strchr(*option, '='))
            return error_hint(error_new("'%s' is not NAME=VALUE", *option),
                              "options as in `man ssh_config`: Port=2222 IdentityFile=KEY");
    vec_push(&recipe->ssh.options, default_timeout);
    return NULL;
}

static struct error *begin(const struct form *form, const char *command, struct recipe *recipe) {
    struct error *err = recipe_machine(form, recipe);
    add_option(recipe, "scorch", command);
    if (recipe->ssh.host)
        add_option(recipe, "--ssh", recipe->ssh.host);
    vec_for_each (option, &recipe->ssh.options)
        add_option(recipe, "--ssh-option", *option);
    if (recipe->ssh.sudo)
        vec_push(&recipe->words, "--sudo");
    return err;
}

struct error *recipe_doctor(const struct form *form, struct recipe *recipe) {
    struct error *err = begin(form, "doctor", recipe);
    add_option(recipe, "--format", "json");
    vec_push(&recipe->words, NULL);
    return err;
}

static struct error *read_command(const struct form *form, struct recipe *recipe,
                                  string_vec *command, const char **name) {
    recipe->field = "command";
    struct error *err =
        words_split(form_value(form, "command"), recipe->ssh.host ? NULL : getenv("HOME"),
                    &recipe->arena, command);
    if (err)
        return err;
    vec_for_each (word, command) {
        if (!words_assignment_length(*word)) {
            *name = path_base(*word);
            return NULL;
        }
    }
    return error_hint(error_new("there is no command to record"), "./my-program --its-options");
}

static struct error *read_local_folder(const char *folder, const char *here,
                                       struct recipe *recipe) {
    const char *home = getenv("HOME");
    bool is_in_home = home && *folder == '~' && strchr("/", folder[1]);
    AUTO_FREE char *joined = is_in_home       ? string_format("%s%s/.", home, folder + 1)
                             : *folder == '/' ? string_format("%s/.", folder)
                                              : string_format("%s/%s/.", here, folder);
    char real[PATH_MAX];
    if (access(joined, X_OK) != 0 || !realpath(joined, real))
        return error_hint(error_errno(errno, "cannot work in %s", *folder ? folder : here),
                          "a folder that exists");
    recipe->folder = arena_string(&recipe->arena, real);
    return NULL;
}

/* Adds "-- COMMAND..." to `tail`. */
static struct error *read_launch(const struct form *form, const char *here, struct recipe *recipe,
                                 string_vec *tail, const char **name) {
    AUTO_VEC string_vec command = {0};
    struct error *err = read_command(form, recipe, &command, name);
    if (err)
        return err;
    const char *folder = field(recipe, form, "folder");
    vec_push(tail, "--");
    if (!recipe->ssh.host) {
        err = read_local_folder(folder, here, recipe);
    } else if (*folder) {
        /* A login starts at home. */
        bool is_in_home = *folder == '~' && strchr("/", folder[1]);
        vec_push(tail, "sh");
        vec_push(tail, "-c");
        vec_push(tail, "cd -- \"$0\" && exec \"$@\"");
        vec_push(tail, is_in_home ? keep(recipe, string_format(".%s", folder + 1)) : folder);
    }
    if (words_assignment_length(command.items[0]))
        vec_push(tail, "env");
    vec_for_each (word, &command)
        vec_push(tail, *word);
    return err;
}

static struct error *read_process(const struct form *form, struct recipe *recipe, string_vec *tail,
                                  const char **name) {
    const char *text = field(recipe, form, "pid");
    uint64_t pid;
    if (!text_parse_number(text, 1, INT32_MAX, &pid))
        return error_hint(*text ? error_new("'%s' is not a process id", text)
                                : error_new("there is no process to record"),
                          "choose one from the list, or type its number");
    struct proc_status status;
    bool is_known = !recipe->ssh.host && proc_read_status((uint32_t)pid, &status);
    *name = keep(recipe, is_known ? string_copy(status.name) : string_format("pid-%s", text));
    vec_push(tail, "-p");
    vec_push(tail, text);
    return NULL;
}

/* `record` knows the names, and explains a wrong one. */
static struct error *read_analysis(const struct form *form, struct recipe *recipe) {
    const char *analysis = field(recipe, form, "analysis");
    if (analysis[strspn(analysis, LETTERS)])
        return error_hint(error_new("'%s' is not an analysis", analysis), "hotspots");
    if (*analysis && strcmp(analysis, "hotspots") != 0)
        add_option(recipe, "-A", analysis);
    return NULL;
}

static struct error *read_duration(const struct form *form, struct recipe *recipe) {
    const char *duration = field(recipe, form, "duration");
    if (!*duration)
        return NULL;
    if (!text_parse_duration(duration, &recipe->duration_ns) || recipe->duration_ns < MILLISECOND)
        return error_hint(error_new("'%s' is not a duration", duration), "500ms, 10s or 2m");
    add_option(recipe, "--duration", duration);
    return NULL;
}

static const char *unused_path(const char *store, const char *name, struct recipe *recipe) {
    AUTO_FREE char *plain = string_format("%.*s", NAME_LENGTH, *name ? name : "profile");
    for (char *at = plain; *at; at++)
        if (!strchr(at == plain ? LETTERS DIGITS : LETTERS DIGITS "+-.", *at))
            *at = '_';
    char stamp[32];
    struct tm now = {0};
    localtime_r(&(time_t){time(NULL)}, &now);
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &now);
    char *path = string_format("%s/%s-%s.scorch", store, plain, stamp);
    struct stat status;
    for (unsigned number = 2; lstat(path, &status) == 0; number++) {
        free(path);
        path = string_format("%s/%s-%s-%u.scorch", store, plain, stamp, number);
    }
    return keep(recipe, path);
}

static const char *spell(struct recipe *recipe) {
    struct buffer line = {0};
    AUTO_VEC string_vec shown = {0};
    vec_for_each (word, &recipe->words) {
        if (*word == no_questions || *word == default_timeout)
            shown.len--;
        else if (*word != terminate || recipe->duration_ns)
            vec_push(&shown, *word);
    }
    words_join((const char *[]){"cd", recipe->folder}, 2, &line);
    buffer_add_text(&line, " && ");
    words_join(shown.items, shown.len, &line);
    return keep(recipe, buffer_take_string(&line));
}

struct error *recipe_record(const struct form *form, const char *here, const char *store,
                            struct recipe *recipe) {
    struct error *err = begin(form, "record", recipe);
    if (err)
        return err;
    AUTO_VEC string_vec tail = {0};
    const char *name = "";
    recipe->folder = here;
    recipe->has_command = strcmp(form_value(form, "target"), "process") != 0;
    err = recipe->has_command ? read_launch(form, here, recipe, &tail, &name)
                              : read_process(form, recipe, &tail, &name);
    if (err || (err = read_analysis(form, recipe)) || (err = read_duration(form, recipe)))
        return err;
    if (recipe->has_command)
        vec_push(&recipe->words, terminate);
    recipe->path = unused_path(store, name, recipe);
    add_option(recipe, "-o",
               strcmp(recipe->folder, store) == 0 ? path_base(recipe->path) : recipe->path);
    vec_for_each (word, &tail)
        vec_push(&recipe->words, *word);
    recipe->line = spell(recipe);
    vec_push(&recipe->words, NULL);
    return NULL;
}

void recipe_free(struct recipe *recipe) {
    vec_free(&recipe->ssh.options);
    vec_free(&recipe->words);
    arena_free(&recipe->arena);
}
