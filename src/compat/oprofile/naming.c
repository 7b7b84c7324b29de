#include "compat/oprofile/naming.h"

#include "symbols/resolve.h"

#include <unistd.h>

struct error *recording_add_names(const char *path, const struct setup *setup,
                                  const held_file_vec *files) {
    struct recording *recording;
    struct error *err = recording_open(path, &recording);
    if (err)
        return error_wrap(err, "cannot read %s back", path);
    vec_for_each (module, &recording->modules)
        vec_for_each (file, files)
            if (identity_equal(&file->identity, &module->info.identity))
                module->held_fd = file->fd;
    const char *vmlinux = setup_vmlinux(setup);
    resolve(recording, &(struct resolve_options){
                           .vmlinux = vmlinux && access(vmlinux, F_OK) == 0 ? vmlinux : NULL,
                           .embed_code = true,
                       });
    err = recording_store_resolved(recording, path);
    recording_free(recording);
    return err ? error_wrap(err, "%s has its samples, but not their names", path) : NULL;
}
