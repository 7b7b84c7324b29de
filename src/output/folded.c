/* Folded stacks, as flame graph tools read them: THREAD;root;...;leaf SAMPLES. */
#include "output/export.h"

#include "profile/tree.h"

#include <inttypes.h>

static void add_name(struct buffer *line, const char *name) {
    if (!*name)
        buffer_add_text(line, "[unnamed]");
    while (*name) {
        const char *start = name;
        while (*name >= ' ' && *name < 0x7f && *name != ';')
            name++;
        buffer_add(line, start, (size_t)(name - start));
        if (!*name)
            break;
        start = name;
        int32_t character = utf8_next(&name);
        if (character == ';' || text_is_control(character))
            buffer_add_byte(line, '_');
        else
            buffer_add(line, start, (size_t)(name - start));
    }
}

/* Waits differ in length, so their count is microseconds. */
static uint64_t count_of(const struct selection *selection, struct amount amount) {
    const struct event_info *event = &selection->profile->events.items[selection->event].info;
    if (!event_is_of_waits(event))
        return amount.samples;
    return event->unit == UNIT_NANOSECONDS ? (amount.weight + 999) / 1000 : amount.weight;
}

struct error *export_folded(const struct export *export) {
    AUTO(tree_free) struct tree tree = {0};
    struct error *err = tree_make(export->selection, &groupings[BY_FUNCTION_NAME],
                                  &groupings[BY_THREAD_NAME], &tree);
    if (err)
        return err;
    AUTO(buffer_free) struct buffer line = {0};
    AUTO_VEC VEC(size_t) ends = {0}; /* of the frames in `line` */
    for (uint32_t node = 0; (node = tree_next(&tree, node)) && !ferror(export->stream);) {
        const struct node *at = &tree.nodes.items[node];
        vec_resize(&ends, at->depth - 1);
        line.len = ends.len ? *vec_last(&ends) : 0;
        if (ends.len)
            buffer_add_byte(&line, ';');
        struct label label = tree_label(&tree, node);
        add_name(&line, label.name);
        if (label.kernel)
            buffer_add_text(&line, "_[k]");
        vec_push(&ends, line.len);
        if (at->self.samples) {
            fwrite_unlocked(line.items, 1, line.len, export->stream);
            fprintf(export->stream, " %" PRIu64 "\n", count_of(export->selection, at->self));
        }
    }
    return NULL;
}
