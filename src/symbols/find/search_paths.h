/* Where the files of a module may lie, the likeliest first. */
#pragma once

#include "base/interner.h"
#include "symbols/resolve.h"

/* Each function adds paths to `paths`, which keeps them in order and once each. */

/* Copies of the binary, under --sysroot and --symbols and at the recorded path. */
void search_paths_of_binary(const struct module_info *module, const struct resolve_options *options,
                            struct interner *paths);
/* Separate debug files. `link` is the name in .gnu_debuglink, or NULL. */
void search_paths_of_debug_file(const struct module_info *module,
                                const struct resolve_options *options, const char *link,
                                struct interner *paths);
/* Files anywhere below a --symbols folder whose name begins like the module's, and then the ELF
 * files directly in one. */
void search_paths_below_folders(const struct module_info *module,
                                const struct resolve_options *options, struct interner *paths);
/* The file that the debug file at `from` shares with others, by its link and build ID. */
void search_paths_of_supplement(const char *from, const char *link, const struct identity *id,
                                const struct resolve_options *options, struct interner *paths);
/* Split DWARF: packages beside any of `files`, then the .dwo file `name`, compiled in `folder`. */
void search_paths_of_split_unit(const string_vec *files, const char *folder, const char *name,
                                const struct resolve_options *options, struct interner *paths);

/* Whether it is where our own caches keep the debug file of that build. */
bool search_paths_is_cached_debug_file(const char *path, const struct identity *id);
/* Root opens it as `namer`, unless it is in one of the options' folders. */
int search_paths_open(const char *path, uint64_t namer, const struct resolve_options *options);
