/* An annotation as text and as JSON. */
#pragma once

#include "analysis/annotate/annotate.h"
#include "output/data/json.h"
#include "output/text/terminal.h"

enum annotate_layout {
    LAYOUT_SOURCE_THEN_MIXED,
    LAYOUT_SOURCE,
    LAYOUT_ASSEMBLY,
    LAYOUT_MIXED, /* instructions, each run of them under its source line */
};

struct annotate_view {
    enum annotate_layout layout;
    bool unfolded;
};

/* Without source text, every layout shows what there is. */
void annotation_print(const struct terminal *terminal, const struct annotation *annotation,
                      struct annotate_view view);
/* Writes members into an open object. */
void annotation_json(struct json *json, const struct annotation *annotation);
