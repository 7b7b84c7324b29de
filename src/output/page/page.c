#include "output/page/page.h"

#include "output/page/document.h"
#include "output/page/excerpt.h"
#include "output/page/listings.h"

enum {
    ROW_LIMIT = 2 * 1000 * 1000
};

static const unsigned char script[] = {
#include "viewer_script.inc"
};
static const unsigned char style[] = {
#include "viewer_style.inc"
};
static const unsigned char engine[] = {
#include "engine.inc"
};

static struct page_code viewer_code(bool is_served) {
    return (struct page_code){.script = {script, sizeof script},
                              .style = {style, sizeof style},
                              .is_served = is_served,
                              .runs_engine = true};
}

char *page_policy(bool is_served) {
    struct page_code code = viewer_code(is_served);
    return page_document_policy(&code);
}

/* See compare_open in engine/comparison.c. */
static void add_old_profile(const struct page_options *options, struct buffer *out) {
    const double numbers[] = {options->diff.noise, options->diff.by_share,
                              options->diff.ran_on_purpose, options->fail_above};
    buffer_add(out, numbers, sizeof numbers);
    for (enum diff_side side = OLD; side <= NEW; side++)
        buffer_add(out, options->diff.names[side], strlen(options->diff.names[side]) + 1);
    /* A range of time clips each wait, which it cannot do to a sum. */
    excerpt_write(options->old, options->old->times.len ? ROW_LIMIT : 0, out);
}

static double weight_of_role(const struct profile *profile, enum event_role role) {
    size_t event = profile_event_with(profile, role);
    return event < profile->events.len ? profile->events.items[event].weight : 0;
}

void page_choose_event(struct selection *selection) {
    const struct profile *profile = selection->profile;
    const char *name = diff_usual_event(profile, profile);
    bool mostly_waited =
        weight_of_role(profile, ROLE_WAIT) > weight_of_role(profile, ROLE_WALL) / 2;
    if (!name || !(mostly_waited || !selection->total.samples || few_samples_margin(selection) > 0))
        return;
    uint8_t event = 0;
    while (profile->events.items[event].info.name != name)
        event++;
    struct selection chosen = selection_of_event(selection, event);
    vec_free(chosen.total.samples ? &selection->stacks : &chosen.stacks);
    if (chosen.total.samples)
        *selection = chosen;
}

struct error *page_write(const struct page_options *options, FILE *stream, bool *has_sources) {
    AUTO(buffer_free) struct buffer profile = {0}, old = {0}, listings = {0};
    excerpt_write(options->selection, ROW_LIMIT, &profile);
    if (options->old)
        add_old_profile(options, &old);
    struct annotate_options of_code = {.no_sources = !options->sources,
                                       .is_for_others = !options->is_served};
    bool has_text = listings_write(options->selection, of_code, &listings);
    if (has_sources)
        *has_sources = has_text;

    const struct {
        const char *name;
        struct span bytes;
    } sections[] = {
        {"engine", {engine, sizeof engine}},
        {"profile", buffer_span(&profile)},
        {"old", buffer_span(&old)},
        {"source", buffer_span(&listings)},
    };
    struct page_code code = viewer_code(options->is_served);
    page_document_begin(stream, &code);
    for (size_t i = 0; i < ARRAY_LEN(sections); i++) {
        struct error *err = sections[i].bytes.size
                                ? page_document_section(stream, sections[i].name, sections[i].bytes)
                                : NULL;
        if (err)
            return err;
    }
    page_document_end(stream, &code);
    return NULL;
}
