#include "server/site.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "output/page/page.h"
#include "server/child.h"
#include "server/own_pages.h"
#include "server/process_list.h"
#include "server/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHOW "show-"
#define AGAINST "-against-"

enum {
    SSH_PATIENCE_SECONDS = 90,
    BEATS_IN_IDLE_LIMIT = 8,
};

/* Writes the members of a reply. If it fails, it has written nothing, and `recipe` may name the
 * form's field that is to blame. */
typedef struct error *json_writer(struct site *site, const struct form *form, struct recipe *recipe,
                                  struct json *json);

static void describe_error(struct json *json, struct error *err, const char *field) {
    json_object(json, "error");
    json_string(json, "message", err->message);
    json_string(json, "hint", err->hint);
    json_string(json, "field", field);
    json_end_object(json);
    error_free(err);
}

static bool write_json(struct site *site, const struct form *form, json_writer *writer,
                       FILE *stream) {
    AUTO(recipe_free) struct recipe recipe = {0};
    struct json json = {stream};
    json_object(&json, NULL);
    struct error *err = writer(site, form, &recipe, &json);
    bool is_done = !err;
    if (err)
        describe_error(&json, err, recipe.field);
    json_end_object(&json);
    return is_done;
}

static void reply_json(struct site *site, struct request *request, json_writer *writer) {
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (stream)
        write_json(site, &request->form, writer, stream);
    if (stream && fclose(stream) == 0)
        http_reply(request, HTTP_OK, JSON_TYPE, (struct span){(uint8_t *)text, size});
    else
        http_reply_text(request, HTTP_FAILED, "The viewer is out of memory.\n");
}

static struct error *alive(struct site *site, const struct form *form, struct recipe *recipe,
                           struct json *json) {
    json_uint(json, "again_ms", site->options->idle_limit_ns / BEATS_IN_IDLE_LIMIT / MILLISECOND);
    json_bool(json, "has_start_page", !site->options->subject.count);
    return NULL;
}

static struct error *recordings(struct site *site, const struct form *form, struct recipe *recipe,
                                struct json *json) {
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    json_string(json, "host", host);
    json_string(json, "folder", site->here);
    json_string(json, "home", getenv("HOME"));
    recent_list(&site->recent, site->here, json);
    return NULL;
}

static struct error *remember(struct site *site, const struct form *form, struct recipe *recipe,
                              struct json *json) {
    const char *path = recent_path(&site->recent, form_value(form, "number"));
    if (path)
        recent_remember(path);
    return NULL;
}

static struct error *latest_run(struct site *site, const struct form *form, struct recipe *recipe,
                                struct json *json) {
    if (!site->runner.number)
        return NULL;
    runner_count_samples(&site->runner);
    json_object(json, "run");
    runner_describe(&site->runner, json);
    if (runner_has_recording(&site->runner))
        json_uint(json, "recording", recent_number(&site->recent, site->runner.path));
    json_end_object(json);
    return NULL;
}

static struct error *preview(struct site *site, const struct form *form, struct recipe *recipe,
                             struct json *json) {
    struct error *err = recipe_record(form, site->here, site->store, recipe);
    if (!err)
        json_string(json, "line", recipe->line);
    return err;
}

static struct error *start(struct site *site, const struct form *form, struct recipe *recipe,
                           struct json *json) {
    struct error *err = recipe_record(form, site->here, site->store, recipe);
    if (err)
        return err;
    recipe->field = NULL;
    if ((err = store_create(site->store)) || (err = runner_start(&site->runner, recipe)))
        return err;
    return latest_run(site, form, recipe, json);
}

static struct error *stop(struct site *site, const struct form *form, struct recipe *recipe,
                          struct json *json) {
    runner_stop(&site->runner);
    return latest_run(site, form, recipe, json);
}

static struct error *kill_program(struct site *site, const struct form *form, struct recipe *recipe,
                                  struct json *json) {
    runner_kill(&site->runner);
    return latest_run(site, form, recipe, json);
}

static struct error *processes(struct site *site, const struct form *form, struct recipe *recipe,
                               struct json *json) {
    struct error *err = recipe_machine(form, recipe);
    recipe->field = err ? recipe->field : NULL;
    return err ? err : process_list(&recipe->ssh, json);
}

/* The doctor's own document is the reply: the opening that was buffered goes with the exec. */
static struct error *doctor(struct site *site, const struct form *form, struct recipe *recipe,
                            struct json *json) {
    struct error *err = recipe_doctor(form, recipe);
    if (!err)
        child_become_scorch(recipe->words.items);
    return err;
}

static const struct route {
    const char *name;
    json_writer *write;
    enum {
        READS,
        ACTS,
        ACTS_SLOWLY, /* in a child process */
    } manner;
} routes[] = {
    {"alive", alive, READS}, /* the only one where files were named */
    {"recordings", recordings, READS},
    {"run", latest_run, READS},
    {"remember", remember, ACTS},
    {"preview", preview, ACTS},
    {"start", start, ACTS},
    {"stop", stop, ACTS},
    {"kill", kill_program, ACTS},
    {"processes", processes, ACTS_SLOWLY},
    {"doctor", doctor, ACTS_SLOWLY},
};

struct errand {
    struct site *site;
    const struct form *form;
    json_writer *write;
    struct view_subject subject;
};

static bool write_json_errand(const void *context) {
    const struct errand *errand = context;
    return write_json(errand->site, errand->form, errand->write, stdout);
}

/* Replaces what a failed page has written by one that tells of the failure. Takes `err`. */
static void write_failure(struct error *err, FILE *stream) {
    rewind(stream);
    if (ftruncate(fileno(stream), 0) == 0)
        failure_page_write(err, stream);
    error_free(err);
}

static bool write_page_errand(const void *context) {
    const struct errand *errand = context;
    const struct server_options *options = errand->site->options;
    struct error *err = options->make_page(options->context, &errand->subject, stdout);
    if (!err)
        return true;
    write_failure(err, stdout);
    return false;
}

static void show_subject(struct site *site, struct request *request, struct view_subject subject) {
    static const struct job_kind kind = {HTML_TYPE, write_page_errand, HTTP_UNPROCESSABLE};
    request->policy = site->own_policy;
    jobs_start(&site->jobs, request, &kind, site->profile_policy,
               &(struct errand){site, .subject = subject});
}

/* Files that were recorded again are read again. Where they are gone, the page still has them. */
static void show_front(struct site *site, struct request *request) {
    const struct server_options *options = site->options;
    uint64_t stamp = options->stamp_files(&options->subject);
    if (stamp && stamp != site->front_stamp) {
        show_subject(site, request, options->subject);
        return;
    }
    request->policy = site->front_is_profile ? site->profile_policy : site->own_policy;
    http_reply_file(request, HTTP_OK, HTML_TYPE, site->front);
}

/* "show-NEW" or "show-NEW-against-OLD", by the numbers of the list. */
static bool show_recording(struct site *site, struct request *request) {
    if (!text_starts_with(request->route, SHOW) || request->is_post)
        return false;
    AUTO_FREE char *new = string_copy(request->route + strlen(SHOW));
    char *against = strstr(new, AGAINST);
    if (against)
        *against = '\0';
    const char *paths[] = {recent_path(&site->recent, against ? against + strlen(AGAINST) : new),
                           recent_path(&site->recent, new)};
    if (!paths[0] || !paths[1])
        return false;
    show_subject(site, request,
                 (struct view_subject){(char *const *)paths, against ? 2 : 1, against});
    return true;
}

static void follow_route(struct site *site, struct request *request, const struct route *route) {
    static const struct job_kind kind = {JSON_TYPE, write_json_errand, HTTP_OK,
                                         SSH_PATIENCE_SECONDS};
    if (request->is_post != (route->manner != READS))
        http_reply_text(request, HTTP_WRONG_METHOD,
                        request->is_post ? "This address takes GET.\n"
                                         : "This address takes POST.\n");
    else if (route->manner == ACTS_SLOWLY)
        jobs_start(&site->jobs, request, &kind, NULL,
                   &(struct errand){site, &request->form, route->write});
    else
        reply_json(site, request, route->write);
}

void site_handle(struct site *site, struct request *request) {
    if (site->is_closing) {
        http_reply_text(request, HTTP_BUSY, "The viewer has ended.\n");
        return;
    }
    if (strcmp(request->route, "served.js") == 0 && !request->is_post) {
        http_reply(request, HTTP_OK, "text/javascript; charset=utf-8", served_script());
        return;
    }
    if (!*request->route && !request->is_post) {
        show_front(site, request);
        return;
    }
    size_t open_routes = site->options->subject.count ? 1 : ARRAY_LEN(routes);
    for (const struct route *route = routes; route < routes + open_routes; route++) {
        if (strcmp(request->route, route->name) == 0) {
            follow_route(site, request, route);
            return;
        }
    }
    if (!show_recording(site, request))
        http_reply_text(request, HTTP_NOT_FOUND, "The viewer has nothing at this address.\n");
}

static struct error *write_front(struct site *site, FILE *stream) {
    const struct server_options *options = site->options;
    site->front_stamp = options->stamp_files(&options->subject);
    if (!options->subject.count) {
        start_page_write(stream);
        return NULL;
    }
    struct error *err = options->make_page(options->context, &options->subject, stream);
    site->front_is_profile = !err;
    for (size_t i = 0; !err && i < options->subject.count; i++)
        recent_remember(options->subject.paths[i]);
    if (!err || !options->is_on_desktop)
        return err;
    write_failure(err, stream);
    return NULL;
}

struct error *site_open(struct site *site, const struct server_options *options) {
    *site = (struct site){options, .front = memfd_create("page", MFD_CLOEXEC)};
    site->own_policy = own_pages_policy();
    site->profile_policy = page_policy(true);
    site->here = getcwd(NULL, 0) ?: string_copy("/");
    site->store = store_choose(options->is_on_desktop ? NULL : site->here);
    FILE *stream = fdopen(fcntl(site->front, F_DUPFD_CLOEXEC, 0), "w");
    if (!stream)
        return error_hint(error_errno(errno, "cannot keep the page"), "raise `ulimit -n`");
    struct error *err = write_front(site, stream);
    bool has_failed = ferror(stream);
    if ((fclose(stream) != 0 || has_failed) && !err)
        return error_hint(error_errno(errno, "cannot keep the page in memory"),
                          "scorch export --format html -o profile.html");
    return err;
}

void site_step(struct site *site) {
    jobs_step(&site->jobs);
    if (runner_step(&site->runner))
        recent_remember(site->runner.path);
}

void site_refuse_requests(struct site *site) {
    site->is_closing = true;
    jobs_cancel(&site->jobs);
}

void site_close(struct site *site) {
    file_close(&site->front);
    free(site->own_policy);
    free(site->profile_policy);
    free(site->here);
    free(site->store);
    recent_free(&site->recent);
    runner_free(&site->runner);
}
