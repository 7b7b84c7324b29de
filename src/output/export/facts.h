/* What every export says besides its stacks: names, units, and the words that go with them. */
#pragma once

#include "output/export/export.h"

/* Replaces the content of `scratch` with `text` as one line of valid UTF-8, and returns it. */
const char *export_text(struct buffer *scratch, const char *text);
/* Likewise, but never blank. */
const char *export_name(struct buffer *scratch, const char *name);
/* In hexadecimal; "" if the module has none. */
const char *export_build_id(struct buffer *scratch, const struct module_info *module);

static inline const struct event_info *selection_event(const struct selection *selection) {
    return &selection->profile->events.items[selection->event].info;
}

/* Whether counting the samples gives the same shares as weighing them. */
bool selection_counts_fairly(const struct selection *selection);

/* What was profiled, such as the command. The caller frees it. */
char *export_title(const struct profile *profile);
/* The title, the event and the codes of the caveats, for formats that show only a name. The caller
 * frees it. */
char *export_headline(const struct export *export);
/* A line for the total of each event, then one for each caveat. The caller frees them. */
caveat_vec export_notes(const struct export *export);
/* Adds what the format itself loses to `notes`, which may be NULL, and to the export's remarks. */
__attribute__((format(printf, 5, 6))) void export_remark(const struct export *export,
                                                         caveat_vec *notes, const char *code,
                                                         const char *hint, const char *format, ...);

/* The codes of notes. */
#define NOTE_TOTAL "Total"
#define NOTE_WARNING "Warning"
