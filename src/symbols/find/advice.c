#include "symbols/find/advice.h"

#include "base/file.h"
#include "base/text.h"
#include "symbols/find/derived_cache.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#define PACKAGE_LISTS "/var/lib/dpkg/info"

enum {
    PACKAGE_LIST_LIMIT = 16 << 20
};

static bool is_system_path(const char *path) {
    static const char *const folders[] = {"/usr/",   "/lib/", "/lib32/",
                                          "/lib64/", "/bin/", "/sbin/"};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++)
        if (text_starts_with(path, folders[i]))
            return !text_starts_with(path, "/usr/local/") && !text_starts_with(path, "/usr/src/");
    return false;
}

static bool lists_path(const char *list_path, const char *path) {
    AUTO(buffer_free) struct buffer list = {0};
    if (!file_read(list_path, PACKAGE_LIST_LIMIT, &list))
        return false;
    /* With a merged /usr, a package may list the file without that prefix. */
    AUTO_FREE char *line = string_format("\n%s\n", path);
    AUTO_FREE char *unmerged =
        string_format("\n%s\n", text_starts_with(path, "/usr/") ? path + strlen("/usr") : path);
    const char *text = buffer_string(&list);
    return strstr(text, line) || strstr(text, unmerged);
}

/* Reads only the lists of packages that begin like the file or its folder: all take too long. */
static char *debian_package_like(const char *word, const char *path) {
    size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz");
    if (length < 2)
        return NULL;
    AUTO_FREE char *pattern =
        string_format(PACKAGE_LISTS "/{,lib}%.*s*.list", (int)(length < 4 ? length : 4), word);
    glob_t lists;
    char *package = NULL;
    if (glob(pattern, GLOB_BRACE, NULL, &lists) == 0)
        for (size_t i = 0; i < lists.gl_pathc && !package; i++)
            if (lists_path(lists.gl_pathv[i], path)) {
                const char *name = path_base(lists.gl_pathv[i]);
                size_t stem = strlen(name) - strlen(".list");
                size_t before_arch = strcspn(name, ":");
                package = string_copy_n(name, before_arch < stem ? before_arch : stem);
            }
    globfree(&lists);
    return package;
}

static char *debian_advice(const char *path) {
    AUTO_FREE char *package = debian_package_like(path_base(path), path);
    if (!package && text_starts_with(path, "/usr/lib/"))
        package = debian_package_like(path + strlen("/usr/lib/"), path);
    if (!package) {
        /* A bare name matches any part of a path, and a whole one fails with a merged /usr. */
        AUTO_FREE char *pattern = string_format("*/%s", path_base(path));
        AUTO(buffer_free) struct buffer word = {0};
        text_add_shell_word(&word, pattern);
        return string_format("install the -dbgsym of its package (dpkg -S %s)",
                             buffer_string(&word));
    }
    if (strcmp(package, "libc6") == 0)
        return string_copy("install libc6-dbg");
    return string_format("install %s-dbgsym", package);
}

/* Listing the packages takes longer than all the rest of a small report. dpkg renames each new list
 * into the folder, which changes the folder's time. */
static char *cached_debian_advice(const char *path) {
    struct stat lists;
    if (stat(PACKAGE_LISTS, &lists) != 0)
        return debian_advice(path);
    AUTO_FREE char *key =
        string_format("advice of " SCORCH_VERSION " as of %lld.%09ld for %s",
                      (long long)lists.st_ctim.tv_sec, (long)lists.st_ctim.tv_nsec, path);
    AUTO(derived_release) struct derived known;
    if (derived_get(key, &known))
        return string_copy_n((const char *)known.content.data, known.content.size);
    char *advice = debian_advice(path);
    derived_put(key, (struct span){(const uint8_t *)advice, strlen(advice)});
    return advice;
}

static char *package_advice(const char *path) {
    if (access("/etc/debian_version", F_OK) == 0)
        return cached_debian_advice(path);
    if (access("/etc/redhat-release", F_OK) == 0)
        return string_format("install its debuginfo package (dnf debuginfo-install %s)", path);
    return string_copy("install its debug package");
}

char *advice_for_missing_names(const struct module_info *module, enum names_level level) {
    switch (module->kind) {
    case MODULE_KERNEL:
        return string_copy("record as root, or with kernel.kptr_restrict set to 0");
    case MODULE_ANONYMOUS:
        return string_copy("have the JIT write a perf map or a jitdump");
    case MODULE_SYNTHETIC:
    case MODULE_INTERPRETED:
        return string_copy(
            "its names were in a part of the recording that is missing; record again");
    case MODULE_UNKNOWN:
        return string_copy("no mapping was seen there; `scorch info` tells if records were lost");
    case MODULE_VDSO:
        return string_copy("install the kernel's debug package, then run: scorch resolve");
    case MODULE_FILE:
        break;
    }
    if (module->identity.kind == IDENTITY_NONE)
        return string_copy("record again as a user who can read the file");
    if (level == NAMES_NO_FILE)
        return string_copy("scorch resolve --symbols DIR, where DIR holds the build that ran");
    if (!is_system_path(module->path))
        return string_copy("build it with -g and do not strip it, or run scorch resolve --symbols "
                           "DIR, where DIR holds an unstripped copy");
    AUTO_FREE char *install = package_advice(module->path);
    return string_format("%s or set DEBUGINFOD_URLS, then run: scorch resolve", install);
}
