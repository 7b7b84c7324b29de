#include "compat/vtune/result.h"

#include "base/file.h"
#include "base/folders.h"
#include "base/text.h"
#include "machine/job.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PATTERN "r@@@{at}"
#define ANALYSIS_MARK "{at}"

enum {
    NUMBER_DIGITS_LIMIT = 9
};

/* A path cut into the folder above the result, and the result's own name. */
struct pattern {
    char *parent, *name;
};

static void pattern_free(struct pattern *pattern) {
    free(pattern->parent);
    free(pattern->name);
}

static struct pattern pattern_of(const struct vtune_settings *settings) {
    const char *given = settings->result_dir ?: DEFAULT_PATTERN, *base = settings->user_data_dir;
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO(buffer_free) struct buffer path = {0};
    if (*given != '/' && (!base || *base != '/'))
        buffer_printf(&path, "%s/", here ?: ".");
    if (*given != '/' && base)
        buffer_printf(&path, "%s/", base);
    buffer_add_text(&path, given);
    while (path.len > 1 && path.items[path.len - 1] == '/')
        path.len--;
    const char *whole = buffer_string(&path), *name = path_base(whole);
    return (struct pattern){string_copy_n(whole, (size_t)(name - whole)), string_copy(name)};
}

/* Whether the pattern could have given `name`, for any analysis, and with which number. */
static bool matches(const char *pattern, const char *name, long *number) {
    *number = 0;
    while (*pattern) {
        size_t digits = strspn(name, "0123456789");
        if (*pattern == '@' && digits && digits <= NUMBER_DIGITS_LIMIT) {
            *number = strtol(name, NULL, 10);
            pattern += strspn(pattern, "@");
            name += digits;
        } else if (text_starts_with(pattern, ANALYSIS_MARK)) {
            pattern += strlen(ANALYSIS_MARK);
            while (islower((unsigned char)*name))
                name++;
        } else if (*pattern++ != *name++) {
            return false;
        }
    }
    return !*name;
}

/* The highest number in use, or -1. The caller frees that result's name. */
static long find_latest(const struct pattern *pattern, char **name) {
    long highest = -1, number;
    *name = NULL;
    DIR *folder = opendir(pattern->parent);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (matches(pattern->name, entry->d_name, &number) && number > highest) {
            highest = number;
            free(*name);
            *name = string_copy(entry->d_name);
        }
    }
    if (folder)
        closedir(folder);
    return highest;
}

static char *expand(const char *pattern, long number, const char *abbreviation) {
    struct buffer name = {0};
    while (*pattern) {
        size_t digits = strspn(pattern, "@");
        if (digits) {
            buffer_printf(&name, "%0*ld", (int)digits, number);
            pattern += digits;
        } else if (text_starts_with(pattern, ANALYSIS_MARK)) {
            buffer_add_text(&name, abbreviation);
            pattern += strlen(ANALYSIS_MARK);
        } else {
            buffer_add_byte(&name, (uint8_t)*pattern++);
        }
    }
    return buffer_take_string(&name);
}

static void choose(struct result *result, const char *parent, const char *name) {
    result_free(result);
    result->folder = string_format("%s%s", parent, name);
}

static bool holds(const struct result *result, const char *name) {
    AUTO_FREE char *path = string_format("%s/%s", result->folder, name);
    return access(path, F_OK) == 0;
}

string_vec result_recordings(const struct result *result, struct arena *arena) {
    string_vec paths = {0};
    DIR *folder = opendir(result->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        AUTO_FREE char *path = string_format("%s/%s", result->folder, entry->d_name);
        if (text_ends_with(path, ".scorch"))
            vec_push(&paths, arena_string(arena, path));
    }
    if (folder)
        closedir(folder);
    AUTO_FREE char *usual = string_format("%s/" DEFAULT_RECORDING, result->folder);
    if (!paths.len)
        vec_push(&paths, arena_string(arena, usual));
    return paths;
}

struct error *result_create(const struct vtune_settings *settings, const char *abbreviation,
                            struct result *result) {
    AUTO(pattern_free) struct pattern pattern = pattern_of(settings);
    AUTO_FREE char *latest = NULL;
    long number = find_latest(&pattern, &latest);
    free(folders_make(pattern.parent, 0777)); /* a failure shows below */
    do {                                      /* another collection may take a number first */
        AUTO_FREE char *name = expand(pattern.name, ++number, abbreviation);
        choose(result, pattern.parent, name);
        result->was_made = mkdir(result->folder, 0777) == 0;
    } while (!result->was_made && errno == EEXIST && strchr(pattern.name, '@'));
    if (!result->was_made && errno != EEXIST)
        return error_hint(error_errno(errno, "cannot make %s", result->folder),
                          "another place, with -r DIR");
    AUTO_FREE char *of_rank =
        string_format("profile.%" PRIu64 ".scorch", job_of_this_process().rank - 1);
    if (holds(result, DEFAULT_RECORDING) || holds(result, of_rank))
        return error_hint(error_new("%s already holds a result", result->folder),
                          "another name, or one with @@@ for a number: -r 'run@@@'");
    return NULL;
}

struct error *result_find(const struct vtune_settings *settings, struct result *result) {
    AUTO(pattern_free) struct pattern pattern = pattern_of(settings);
    AUTO_FREE char *latest = NULL;
    if (find_latest(&pattern, &latest) < 0)
        return error_hint(error_new("there is no result %s%s", pattern.parent, pattern.name),
                          "-r DIR, or make one: vtune -collect hotspots -- COMMAND");
    choose(result, pattern.parent, latest);
    if (holds(result, "sqlite-db") || holds(result, "data.0"))
        return error_hint(
            error_new("%s was made by VTune itself, and Scorch cannot read that", result->folder),
            "collect again");
    return NULL;
}

void result_free(struct result *result) {
    free(TAKE(result->folder));
}
