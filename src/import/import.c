#include "import/import.h"

#include "base/file.h"
#include "base/file_rights.h"
#include "base/interner.h"

static void add_joined(struct interner *paths, const char *folder, const char *joint,
                       const char *rest) {
    AUTO_FREE char *path = string_format("%s%s%s", folder, joint, rest);
    intern(paths, path);
}

void import_add_given_paths(const struct import_options *options, const char *path,
                            struct interner *paths) {
    vec_for_each (folder, &options->symbol_folders) {
        add_joined(paths, *folder, "", path);
        add_joined(paths, *folder, "/", path_base(path));
    }
    if (options->sysroot)
        add_joined(paths, options->sysroot, "", path);
}

int import_open_named(const struct import_options *options, const char *path, uint32_t owner) {
    AUTO_VEC string_vec given = {0};
    vec_for_each (folder, &options->symbol_folders)
        vec_push(&given, *folder);
    if (options->sysroot)
        vec_push(&given, options->sysroot);
    return file_open_named(path, file_namer(owner), &given);
}

struct error *import_no_profile(void) {
    return error_hint(error_new("it is not a Scorch recording, a perf.data, a pprof file, the text "
                                "of perf script or folded stacks"),
                      "make a recording with `scorch record -- COMMAND`\n"
                      "for the text of perf report, give the perf.data itself");
}
