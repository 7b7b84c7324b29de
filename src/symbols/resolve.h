/* Gives the frames of a recording their functions, inline chains and lines. */
#pragma once

#include "base/progress.h"
#include "recording/recording.h"
#include "recording/source.h"

struct resolve_options {
    string_vec symbol_folders;
    const char *sysroot, *vmlinux; /* or NULL */
    string_vec source_maps;        /* each FROM=TO */
    string_vec source_folders;     /* each holds a source tree, or a part of one */
    bool again;                    /* also the modules that have names already */
    bool embed_code;               /* attach the code of the hot functions */
    bool is_just_recorded;         /* here, so the scripts that it names are those that ran */
    enum source_keeping sources;   /* with `embed_code`: where their source goes */
    struct progress progress;
};

/* Afterwards every module has names, and they cover every frame of it, if only as MODULE+0xSTART.
 * It cannot fail: what went wrong with a module is told in its names. Changes only memory. */
void resolve(struct recording *recording, const struct resolve_options *options);
/* Whether it was ever resolved. */
bool recording_has_names(const struct recording *recording);
