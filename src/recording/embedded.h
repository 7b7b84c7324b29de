/* The code and source among a recording's attachments. A damaged one counts as absent. */
#pragma once

#include "recording/code.h"
#include "recording/recording.h"
#include "recording/source.h"

/* `module` is a module's number in the file. NULL if there is no such attachment. */
struct attachment *embedded_code(const struct recording *recording, uint64_t module,
                                 uint64_t offset);
struct attachment *embedded_source(const struct recording *recording, uint64_t module,
                                   const char *path);

/* Leaves only the hashes of the source files. Returns how many of them had text. */
size_t embedded_drop_source_text(struct recording *recording);

struct embedded_file {
    const char *path;
    size_t lines;
    enum source_state state;
};

struct embedded_list {
    size_t functions; /* a cold part that stands apart counts as one more */
    uint64_t code_bytes;
    VEC(struct embedded_file) files; /* those with text, by path */
    struct arena arena;
};

struct embedded_list embedded_list_make(const struct recording *recording);
void embedded_list_free(struct embedded_list *list);
