/* Finds the files of a recorded module. Only those whose identity matches are ever taken. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/find/debug_server.h"
#include "symbols/resolve.h"

/* One file may have several of these roles, and any may be NULL. */
struct module_files {
    const struct recorded_module *module;
    const struct resolve_options *options;
    const struct elf_file *binary;     /* has the code */
    const struct elf_file *symbols;    /* has a full symbol table */
    const struct elf_file *dwarf;      /* has .debug_info */
    const struct elf_file *mini;       /* MiniDebugInfo: the symbols that are not exported */
    const struct elf_file *supplement; /* what dwz moved out of `dwarf` */
    const char *supplement_name;
    char *binary_problem; /* why the most likely binary was not taken, or NULL */
    char *debug_problem;  /* likewise for a debug file */
    VEC(struct elf_file *) opened;
};

/* `server` may be NULL. */
void module_files_find(struct module_files *files, const struct recorded_module *module,
                       const struct resolve_options *options, struct debug_server *server);
void module_files_close(struct module_files *files);
/* The user who may have chosen the paths in the files found so far, or 0 if only root can have. */
uint64_t module_files_namer(const struct module_files *files);

/* Offers `take` each .dwp or .dwo file that may hold a split unit, until it returns true. */
bool module_files_find_split(struct module_files *files, const char *folder, const char *name,
                             bool (*take)(void *context, const struct elf_file *file),
                             void *context);
