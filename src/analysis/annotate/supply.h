/* Where an annotation's code and source come from: this machine, or a page. */
#pragma once

#include "analysis/annotate/annotate.h"

/* Each fills in the annotation, which has its `module_number`. */
struct annotate_supply {
    /* Gives the part the code that holds `offset`, and its disassembly. Otherwise returns false,
     * and sets the annotation's `no_code` unless that is set. */
    bool (*add_code)(const void *context, struct annotation *annotation, uint64_t offset,
                     struct annotated_part *part);
    /* Finds the text of the files, and warns of those that are missing or in doubt. */
    void (*add_sources)(const void *context, struct annotation *annotation);
    const void *context;
};

ERROR_RESULT struct error *annotation_make_from(const struct annotate_supply *supply,
                                                const struct selection *selection,
                                                uint32_t function,
                                                const struct annotate_options *options,
                                                struct annotation *annotation);
void annotate_cache_free_sites(struct annotate_cache *cache);
