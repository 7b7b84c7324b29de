#include "cli/frame/output_name.h"

#include "base/file.h"
#include "base/text.h"
#include "collect/file/destination.h"
#include "machine/job.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

struct name {
    struct buffer path;
    struct buffer wildcard; /* matches the names of all ranks */
    bool has_rank, has_host, has_pid;
};

static void name_free(struct name *name) {
    buffer_free(&name->path);
    buffer_free(&name->wildcard);
}

static void add_host(struct buffer *path) {
    struct utsname names = {0};
    uname(&names);
    for (const char *at = names.nodename; *at; at++)
        buffer_add_byte(path, *at == '/' ? '_' : (uint8_t)*at);
}

static struct error *fill_in(const char *pattern, struct job job, struct name *name) {
    name->path.len = name->wildcard.len = 0;
    for (const char *at = pattern; *at; at++) {
        bool varies = *at == '%' && *++at != '%';
        buffer_add_byte(&name->wildcard, varies ? '*' : (uint8_t)*at);
        if (!varies) {
            buffer_add_byte(&name->path, (uint8_t)*at);
        } else if (*at == 'r') {
            name->has_rank = true;
            buffer_printf(&name->path, "%" PRIu64, job.rank ? job.rank - 1 : 0);
        } else if (*at == 'h') {
            name->has_host = true;
            add_host(&name->path);
        } else if (*at == 'p') {
            name->has_pid = true;
            buffer_printf(&name->path, "%d", (int)getpid());
        } else {
            return error_hint(usage_error("'%%%.1s' means nothing in the name %s", at, pattern),
                              "%%r for the rank, %%h the host, %%p the pid, or %%%% for %%");
        }
    }
    return NULL;
}

static bool is_stream(const char *path) {
    struct stat status;
    return destination_is_stdout(path) || text_starts_with(path, "/dev/fd/") ||
           text_starts_with(path, "/proc/self/fd/") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

/* run.scorch becomes run.%r.scorch. */
static char *with_rank(const char *pattern) {
    const char *base = path_base(pattern), *dot = strrchr(base, '.');
    if (!dot || dot == base || strchr(dot, '%'))
        dot = base + strlen(base);
    return string_format("%.*s.%%r%s", (int)(dot - pattern), pattern, dot);
}

static void speak_for_job(struct console *console, struct job job, struct name *name) {
    console->quiet |= job.rank > 1;
    AUTO(buffer_free) struct buffer word = {0};
    text_add_shell_word(&word, buffer_string(&name->wildcard));
    console_say(console, "each rank writes its own file; to merge them: scorch report %s",
                buffer_string(&word));
}

struct error *output_name_make(struct console *console, const char *pattern, char **path) {
    struct job job = job_of_this_process();
    AUTO(name_free) struct name name = {0};
    struct error *err = fill_in(pattern, job, &name);
    if (err)
        return err;
    if (name.has_rank && !job.rank)
        console_warn(console, "%h.%p in its place, if a launcher started this",
                     "no launcher has told this process its rank, so %%r is 0");
    if (job_has_other_ranks(job) && *pattern && !is_stream(buffer_string(&name.path))) {
        if (!name.has_rank && (!name.has_pid || (job.is_on_several && !name.has_host))) {
            AUTO_FREE char *longer = with_rank(pattern);
            error_free(fill_in(longer, job, &name));
        }
        speak_for_job(console, job, &name);
    }
    *path = buffer_take_string(&name.path);
    return NULL;
}
