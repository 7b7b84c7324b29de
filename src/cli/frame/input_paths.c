#include "cli/frame/input_paths.h"

#include "base/text.h"
#include "import/profile_file.h"

#include <errno.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#define WILDCARDS "*?["
#define OPROFILE_FOLDER "samples/current"

bool input_is_recording(const char *path) {
    return profile_file_kind(path) == PROFILE_FILE_RECORDING;
}

static int by_numbers(const void *a, const void *b) {
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* After `gzip --keep`, a rank must not count twice. */
static bool is_packed_recording(const char *path) {
    if (!text_ends_with(path, ".scorch.gz"))
        return false;
    AUTO_FREE char *plain = string_copy_n(path, strlen(path) - strlen(".gz"));
    return access(plain, F_OK) != 0;
}

/* A file with the right name counts even if it cannot be read, so that no rank is lost unseen. */
static bool belongs(const char *path, const char *pattern, bool in_folder) {
    if (text_ends_with(path, "/") ||
        (text_ends_with(path, ".old") && !text_ends_with(pattern, ".old")))
        return false;
    return !in_folder || text_ends_with(path, ".scorch") || is_packed_recording(path) ||
           input_is_recording(path);
}

/* False if there are none. */
static bool add_matches(struct input_paths *inputs, const char *pattern, bool in_folder) {
    size_t before = inputs->paths.len;
    glob_t found;
    if (glob(pattern, GLOB_NOSORT | GLOB_MARK, NULL, &found) != 0)
        return false;
    qsort((void *)found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, by_numbers);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (belongs(found.gl_pathv[i], pattern, in_folder))
            vec_push(&inputs->paths, arena_string(&inputs->arena, found.gl_pathv[i]));
    globfree(&found);
    return inputs->paths.len > before;
}

static struct error *add_folder(struct input_paths *inputs, const char *folder) {
    if (access(folder, R_OK | X_OK) != 0)
        return error_errno(errno, "cannot read the folder %s", folder);
    AUTO(buffer_free) struct buffer start = {0};
    for (const char *at = folder; *at; at++)
        buffer_printf(&start, "%s%c", strchr(WILDCARDS "\\", *at) ? "\\" : "", *at);
    buffer_add_text(&start, text_ends_with(folder, "/") ? "" : "/");
    AUTO_FREE char *own = string_format("%s*", buffer_string(&start));
    AUTO_FREE char *session = string_format("%s" OPROFILE_FOLDER "/*", buffer_string(&start));
    if (add_matches(inputs, own, true) || add_matches(inputs, session, true))
        return NULL;
    return error_hint(error_new("the folder %s holds no recording", folder),
                      "the name of a recording, or of the folder that has the ranks' files");
}

static char *pattern_of(const char *word) {
    struct buffer pattern = {0};
    for (const char *at = word; *at; at++) {
        bool is_field = *at == '%' && at[1] && strchr("rhp%", at[1]);
        at += is_field;
        if (is_field && *at != '%')
            buffer_add_text(&pattern, *at == 'h' ? "*" : "[0-9]*");
        else
            buffer_add_byte(&pattern, (uint8_t)*at);
    }
    return buffer_take_string(&pattern);
}

struct error *input_paths_add(struct input_paths *inputs, const char *word) {
    struct stat status;
    bool exists = stat(word, &status) == 0;
    if (exists && S_ISDIR(status.st_mode) && profile_file_kind(word) != PROFILE_FILE_PERF)
        return add_folder(inputs, word);
    AUTO_FREE char *pattern = pattern_of(word);
    if (exists || !strpbrk(pattern, WILDCARDS)) {
        vec_push(&inputs->paths, arena_string(&inputs->arena, word));
        return NULL;
    }
    if (add_matches(inputs, pattern, false))
        return NULL;
    return error_hint(error_new("no file matches %s", word),
                      "the name of a recording, or of the folder that has the ranks' files");
}

bool input_leads_to_recording(const char *word) {
    AUTO(input_paths_free) struct input_paths inputs = {0};
    error_free(input_paths_add(&inputs, word));
    return inputs.paths.len && input_is_recording(inputs.paths.items[0]);
}

void input_paths_free(struct input_paths *inputs) {
    vec_free(&inputs->paths);
    arena_free(&inputs->arena);
}
