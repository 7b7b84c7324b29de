#include "probes/library_folder.h"

#include "base/file.h"

#include <unistd.h>

char *library_folder_with(const char *library) {
    static const char *const places[] = {"preload", "../libexec/scorch/preload",
                                         "../lib/scorch/preload"};
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    for (size_t i = 0; program && i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *folder =
            string_format("%.*s%s", (int)(path_base(program) - program), program, places[i]);
        AUTO_FREE char *path = string_format("%s/%s", folder, library);
        if (access(path, R_OK) == 0)
            return realpath(folder, NULL);
    }
    return NULL;
}
