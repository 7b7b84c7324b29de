#include "output/annotate/listing.h"
#include "output/text/shorten.h"
#include "output/views/run_facts.h"

static void print_heading(const struct listing *listing) {
    const struct terminal *terminal = listing->terminal;
    const struct annotation *annotation = listing->annotation;
    AUTO(buffer_free) struct buffer text = {0};
    size_t room = listing_room(listing, terminal_columns(annotation->module) + 4);
    shorten_name(terminal, annotation->name, room, &text);
    terminal_put(terminal, STYLE_BOLD, buffer_string(&text));
    terminal_line(terminal, STYLE_PLAIN, " in %s", annotation->module);

    text.len = 0;
    buffer_printf(&text, "%s of %s samples (%s", text_count(annotation->total.samples).text,
                  text_count(annotation->all.samples).text,
                  share_text(amount_share(annotation->total, annotation->all)).text);
    if (annotation->weighs_time)
        buffer_printf(&text, ", %s)", text_duration(annotation->total.weight).text);
    else
        buffer_printf(&text, " of %s)", annotation->event);
    uint64_t in_callees = annotation->total.samples - annotation->self.samples;
    if (in_callees)
        buffer_printf(&text, ", %s of them in what it calls",
                      annotation->self.samples ? text_count(in_callees).text : "all");
    buffer_add_text(&text, ". The shares below are of these.");
    terminal_paragraph(terminal, STYLE_PLAIN, buffer_string(&text));
}

static bool has_totals(const struct annotation *annotation) {
    vec_for_each (line, &annotation->lines)
        if (line->total.samples > line->self.samples)
            return true;
    return annotation->total.samples > annotation->self.samples;
}

void annotation_print(const struct terminal *terminal, const struct annotation *annotation,
                      struct annotate_view view) {
    struct listing listing = {terminal, annotation, view.unfolded, has_totals(annotation)};
    bool has_lines = annotation->lines.len > 0;
    bool shows_source = view.layout == LAYOUT_SOURCE ? has_lines
                                                     : view.layout == LAYOUT_SOURCE_THEN_MIXED &&
                                                           annotation_has_source(annotation);
    print_heading(&listing);
    print_caveats(terminal, &annotation->caveats);
    terminal_newline(terminal);
    if (shows_source)
        listing_print_source(&listing);
    if (shows_source && view.layout == LAYOUT_SOURCE)
        return;
    if (shows_source)
        terminal_newline(terminal);
    listing_print_assembly(&listing, view.layout != LAYOUT_ASSEMBLY);
    terminal_newline(terminal);
    terminal_paragraph(terminal, STYLE_DIM,
                       "A sample usually lands on the instruction after the costly one.");
}
