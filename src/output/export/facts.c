#include "output/export/facts.h"

#include "output/views/run_facts.h"

enum {
    TITLE_COLUMNS = 120
};

const char *export_text(struct buffer *scratch, const char *text) {
    scratch->len = 0;
    text_add_printable(scratch, text);
    return buffer_string(scratch);
}

const char *export_name(struct buffer *scratch, const char *name) {
    return export_text(scratch, name[strspn(name, " ")] ? name : "[unnamed]");
}

const char *export_build_id(struct buffer *scratch, const struct module_info *module) {
    scratch->len = 0;
    for (size_t i = 0; module->identity.kind == IDENTITY_BUILD_ID && i < module->identity.size; i++)
        buffer_printf(scratch, "%02x", module->identity.bytes[i]);
    return buffer_string(scratch);
}

bool selection_counts_fairly(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    if (event_is_summed(selection_event(selection)))
        return false;
    uint64_t mean = selection->total.weight / selection->total.samples;
    for (size_t i = 0; i < profile->samples.len; i++)
        if (profile_sample_weight(profile, i) != mean && selection_has(selection, i))
            return false;
    return true;
}

char *export_title(const struct profile *profile) {
    const struct input *first = &profile->inputs.items[0];
    const struct run_info *run = &first->recording->run;
    struct buffer title = {0};
    terminal_fit(&(struct terminal){.unicode = true},
                 *run->target                        ? run->target
                 : run->target_kind == TARGET_SYSTEM ? "every process"
                                                     : first->path,
                 TITLE_COLUMNS, &title);
    if (profile->inputs.len > 1)
        buffer_printf(&title, " (the first of %s files)", text_count(profile->inputs.len).text);
    return buffer_take_string(&title);
}

char *export_headline(const struct export *export) {
    AUTO_FREE char *title = export_title(export->selection->profile);
    AUTO(buffer_free) struct buffer line = {0};
    buffer_printf(&line, "%s: %s%s", title, selection_event(export->selection)->name,
                  export->selection->filtered ? ", filtered" : "");
    vec_for_each (caveat, export->caveats)
        buffer_printf(&line, "%s%s", caveat == export->caveats->items ? "; warnings: " : ", ",
                      caveat->code);
    struct buffer printable = {0};
    text_add_printable(&printable, buffer_string(&line));
    return buffer_take_string(&printable);
}

static void add_note(caveat_vec *notes, const char *code, const char *text) {
    AUTO(buffer_free) struct buffer scratch = {0};
    caveats_add(notes, code, NULL, "%s", export_text(&scratch, text));
}

static void add_total(caveat_vec *notes, const struct selection *selection) {
    const struct event_info *event = selection_event(selection);
    AUTO(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "%s of %s", weight_text(event->unit, selection->total.weight).text,
                  event->name);
    if (!event_is_summed(event))
        buffer_printf(&text, ", from %s sample%s", text_count(selection->total.samples).text,
                      selection->total.samples == 1 ? "" : "s");
    if (event->flags & EVENT_NO_KERNEL && !event_is_summed(event))
        buffer_add_text(&text, " of user code only");
    else if (event->flags & EVENT_NO_USER)
        buffer_add_text(&text, " of the kernel only");
    if (selection->filtered)
        buffer_printf(&text, "; that is the %s which passes the filters",
                      share_text(amount_share(selection->total, selection->all)).text);
    if (selection->times.len)
        buffer_printf(&text, ", in %s of the run",
                      text_duration(selection_duration_ns(selection)).text);
    add_note(notes, NOTE_TOTAL, buffer_string(&text));
}

caveat_vec export_notes(const struct export *export) {
    caveat_vec notes = {0};
    for (size_t i = 0; i < export_event_count(export); i++)
        add_total(&notes, export_event(export, i));
    vec_for_each (caveat, export->caveats)
        add_note(&notes, NOTE_WARNING, caveat->text);
    return notes;
}

void export_remark(const struct export *export, caveat_vec *notes, const char *code,
                   const char *hint, const char *format, ...) {
    AUTO_FREE char *text = FORMATTED(format);
    if (notes)
        add_note(notes, NOTE_WARNING, text);
    if (export->remarks)
        caveats_add(export->remarks, code, hint, "%s", text);
}
