#include "cli/options/search.h"

#include "base/file.h"

#include <errno.h>
#include <sys/stat.h>

#define FIELD(name) offsetof(struct resolve_options, name)

const struct command_option search_options[] = {
    {0, "symbols", "DIR", "look for binaries and debug files in DIR; may be repeated", option_texts,
     FIELD(symbol_folders)},
    {0, "sysroot", "DIR", "DIR holds a copy of the recorded machine's files", option_text,
     FIELD(sysroot)},
    {0, "vmlinux", "FILE", "the recorded kernel with debug information, for its lines", option_text,
     FIELD(vmlinux)},
    {0, "source-map", "FROM=TO", "read source that was compiled in FROM from TO; may be repeated",
     option_texts, FIELD(source_maps)},
    {0, "source-dir", "DIR",
     "look for source in DIR too, wherever it was compiled; may be repeated", option_texts,
     FIELD(source_folders)},
    {0},
};

static struct error *check_folder(const char *option, const char *path) {
    struct stat status;
    int cause = stat(path, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    if (!cause)
        return NULL;
    return error_hint(error_errno(cause, "cannot use %s %s", option, path),
                      "name the folder that holds the files");
}

struct error *search_options_check(const struct resolve_options *given) {
    vec_for_each (map, &given->source_maps)
        if (!strchr(*map, '=') || **map == '=')
            return usage_error("--source-map takes FROM=TO, not '%s'", *map);
    struct error *error = NULL;
    vec_for_each (folder, &given->symbol_folders)
        error = error ? error : check_folder("--symbols", *folder);
    vec_for_each (folder, &given->source_folders)
        error = error ? error : check_folder("--source-dir", *folder);
    if (error)
        return error;
    AUTO_CLOSE int vmlinux = given->vmlinux ? file_open_regular(given->vmlinux) : -1;
    if (given->vmlinux && vmlinux < 0)
        return error_hint(error_errno(errno, "cannot use --vmlinux %s", given->vmlinux),
                          "name the uncompressed kernel, as in /usr/lib/debug/boot");
    return given->sysroot ? check_folder("--sysroot", given->sysroot) : NULL;
}
