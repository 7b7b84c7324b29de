#include "remote/collectors.h"

#include "base/file.h"

#include <errno.h>
#include <fnmatch.h>

enum {
    COLLECTOR_SIZE_LIMIT = 64 << 20, /* room for one with debug information */
};

const char *collector_arch_for(const char *machine) {
    static const struct {
        const char *pattern, *arch;
    } machines[] = {
        {"x86_64", "x86_64"},
        {"aarch64", "aarch64"},
        {"armv8l", "aarch64"}, /* a 64-bit kernel that passes for a 32-bit one */
        {"armv7*l", "armv7"},
    };
    for (size_t i = 0; i < ARRAY_LEN(machines); i++)
        if (fnmatch(machines[i].pattern, machine, 0) == 0)
            return machines[i].arch;
    return NULL;
}

struct error *collector_read(const char *arch, struct buffer *content) {
    const char *chosen = getenv("SCORCH_COLLECTORS");
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *home = program ? string_copy_n(program, (size_t)(path_base(program) - program))
                                   : string_copy("./");
    AUTO_FREE char *beside = string_format("%scollectors", home);
    AUTO_FREE char *installed = string_format("%s" COLLECTORS_FROM_PROGRAM, home);
    const char *usual[] = {beside, installed, NULL}, *only[] = {chosen, NULL};
    AUTO(buffer_free) struct buffer tried = {0};
    for (const char **folder = chosen && *chosen ? only : usual; *folder; folder++) {
        AUTO_FREE char *path = string_format("%s/scorch-collect-%s", *folder, arch);
        if (file_read(path, COLLECTOR_SIZE_LIMIT, content))
            return NULL;
        if (errno != ENOENT && errno != ENOTDIR)
            return error_hint(error_errno(errno, "cannot read %s", path), "install Scorch again");
        buffer_printf(&tried, "%s%s", tried.len ? " or " : "", *folder);
    }
    return error_hint(
        error_new("the collector for %s is missing: there is no scorch-collect-%s in %s", arch,
                  arch, buffer_string(&tried)),
        "./dev collectors %s   (in Scorch's source; then install again)", arch);
}
