/* A flame graph in one SVG file, with its root at the top. It is complete without its script,
 * svg_script.js, which adds zoom and search. */
#include "output/export/facts.h"

#include "output/export/walk.h"
#include "output/svg_script.h"
#include "output/text/shorten.h"
#include "output/views/run_facts.h"

#include <inttypes.h>

enum {
    FRAME_LIMIT = 20000, /* with more, browsers are slow to zoom */
    WIDTH = 1200,        /* for viewers that do not stretch it */
    ROW = 18,
    MARGIN = 10,
    NOTE_COLUMNS = 150,
    GRAPH_COLUMNS = 160, /* of labels, across WIDTH */
    LEAST_LABEL_COLUMNS = 3,
    SHORT_NAME_COLUMNS = 32, /* with less room, a name's start says more than both its ends */
};

enum kind {
    KIND_USER,
    KIND_INLINED,
    KIND_KERNEL,
    KIND_WAIT,
    KIND_OTHER,
};

static const struct {
    const char *legend;
    const char *colours[4]; /* a name picks one */
} kinds[] = {
    [KIND_USER] = {"user code", {"#f6a45c", "#f4936b", "#f7b560", "#f19f7f"}},
    [KIND_INLINED] = {"inlined", {"#fbdc9c", "#fad3a2", "#f9e3a0", "#fbd7ae"}},
    [KIND_KERNEL] = {"kernel", {"#9fd3a8", "#93cdb2", "#abd79e", "#a3d8b8"}},
    [KIND_WAIT] = {"cause of a wait", {"#9ec3ee", "#a9bdf0", "#95c9ec", "#aecbf2"}},
    [KIND_OTHER] = {"not a function", {"#d4d4d4", "#d4d4d4", "#d4d4d4", "#d4d4d4"}},
};

/* A node, or all the children of one that are too narrow to draw. */
struct box {
    uint32_t node; /* for the latter, their parent */
    uint32_t left_out;
    uint64_t start;
    struct amount total;
};

struct svg {
    const struct export *export;
    FILE *stream;
    struct tree tree;
    VEC(struct box) boxes; /* parents first */
    uint32_t rows;
    struct buffer name;
};

static void svg_free(struct svg *svg) {
    tree_free(&svg->tree);
    vec_free(&svg->boxes);
    buffer_free(&svg->name);
}

/* `text` is printable already. XML has no way to hold U+FFFE and U+FFFF. */
static void put_escaped(FILE *stream, const char *text, size_t length) {
    for (const char *end = text + length; text < end;) {
        const char *start = text;
        int32_t character = utf8_next(&text);
        if (character == '<' || character == '>' || character == '&')
            fputs(character == '<' ? "&lt;" : character == '>' ? "&gt;" : "&amp;", stream);
        else if (character == 0xfffe || character == 0xffff)
            fprintf(stream, "\\xef\\xbf\\x%02x", (uint8_t)start[2]);
        else
            fwrite_unlocked(start, 1, (size_t)(text - start), stream);
    }
}

static void put_text(FILE *stream, const char *text) {
    put_escaped(stream, text, strlen(text));
}

/* Functions of one name in different programs are better seen apart. */
static bool has_several_programs(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    const char *first = NULL;
    for (size_t i = 0; i < profile->samples.len; i++) {
        if (!selection_has(selection, i))
            continue;
        const char *name =
            profile->processes.items[groupings[BY_PROCESS].owner_key(profile, i)].name;
        if (first && name != first && strcmp(name, first) != 0)
            return true;
        first = name;
    }
    return false;
}

/* Returns what was left out. */
static struct amount lay_out(struct svg *svg) {
    const struct node *nodes = svg->tree.nodes.items;
    AUTO_FREE bool *drawn = tree_heaviest(&svg->tree, FRAME_LIMIT);
    struct amount left_out = {0};
    vec_push(&svg->boxes, (struct box){.total = nodes[0].total});
    for (size_t i = 0; i < svg->boxes.len; i++) {
        struct box parent = svg->boxes.items[i], rest = {parent.node, .start = parent.start};
        svg->rows = nodes[parent.node].depth + 1U + (parent.left_out > 0);
        if (parent.left_out)
            continue;
        for (uint32_t child = nodes[parent.node].first_child; child;
             child = nodes[child].next_sibling) {
            if (drawn[child]) {
                vec_push(&svg->boxes, (struct box){child, 0, rest.start, nodes[child].total});
                rest.start += nodes[child].total.weight;
            } else {
                rest.left_out++;
                amount_add(&rest.total, nodes[child].total);
            }
        }
        if (rest.left_out)
            vec_push(&svg->boxes, rest);
        amount_add(&left_out, rest.total);
    }
    return left_out;
}

static enum kind kind_of(const struct svg *svg, const struct box *box) {
    const struct node *node = &svg->tree.nodes.items[box->node];
    const struct profile *profile = svg->tree.profile;
    if (box->left_out || node->kind != NODE_CODE)
        return KIND_OTHER;
    const struct profile_function *function = &profile->functions.items[node->key];
    if (module_is_of_waits(&profile->modules.items[function->module].recorded->info))
        return KIND_WAIT;
    return function->kernel ? KIND_KERNEL : node->inlined ? KIND_INLINED : KIND_USER;
}

static const char *name_of(struct svg *svg, const struct box *box) {
    if (!box->left_out)
        return export_name(&svg->name, tree_label(&svg->tree, box->node).name);
    svg->name.len = 0;
    buffer_printf(&svg->name, "[%s left out]", text_count(box->left_out).text);
    return buffer_string(&svg->name);
}

static double share_of(const struct svg *svg, uint64_t weight) {
    return amount_share((struct amount){.weight = weight}, svg->export->selection->total);
}

static void put_place(const struct svg *svg, const struct box *box) {
    unsigned row = svg->tree.nodes.items[box->node].depth + (box->left_out ? 1U : 0U);
    fprintf(svg->stream, " x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\"",
            100 * share_of(svg, box->start), row * ROW, 100 * share_of(svg, box->total.weight),
            ROW - 1);
}

/* The first line of its title is the name. */
static void put_box(struct svg *svg, const struct box *box) {
    FILE *stream = svg->stream;
    const struct event_info *event = selection_event(svg->export->selection);
    const struct node *node = &svg->tree.nodes.items[box->node];
    const char *name = name_of(svg, box);
    const char *const *colours = kinds[kind_of(svg, box)].colours;
    fputs("<rect", stream);
    put_place(svg, box);
    fprintf(stream, " fill=\"%s\" data-start=\"%" PRIu64 "\" data-weight=\"%" PRIu64 "\"%s><title>",
            colours[hash_bytes(name, strlen(name), 0) % ARRAY_LEN(kinds->colours)], box->start,
            box->total.weight, box->left_out ? " class=\"left-out\"" : "");
    put_text(stream, name);
    AUTO(buffer_free) struct buffer facts = {0};
    buffer_printf(&facts, "\n%s, %s", share_text(share_of(svg, box->total.weight)).text,
                  weight_text(event->unit, box->total.weight).text);
    if (!event_is_summed(event))
        buffer_printf(&facts, ", %s sample%s", text_count(box->total.samples).text,
                      box->total.samples == 1 ? "" : "s");
    if (!box->left_out && node->kind == NODE_CODE)
        buffer_printf(&facts, "; self %s\n%sin %s",
                      share_text(share_of(svg, node->self.weight)).text,
                      node->inlined ? "inlined, " : "",
                      export_text(&svg->name, tree_label(&svg->tree, box->node).module));
    put_text(stream, buffer_string(&facts));
    fputs("</title></rect>\n", stream);
}

/* An inner <svg> clips the text to its box, whatever the font and the window. */
static void put_label(struct svg *svg, const struct box *box) {
    size_t columns = (size_t)(share_of(svg, box->total.weight) * GRAPH_COLUMNS);
    if (columns < LEAST_LABEL_COLUMNS)
        return;
    AUTO(buffer_free) struct buffer label = {0};
    shorten_name(&(struct terminal){.unicode = true}, name_of(svg, box),
                 columns > SHORT_NAME_COLUMNS ? columns : SHORT_NAME_COLUMNS, &label);
    const char *text = buffer_string(&label), *end = text;
    bool cut = terminal_columns(text) > columns;
    for (size_t kept = cut; *end && kept < columns; kept++)
        utf8_next(&end);
    fputs("<svg", svg->stream);
    put_place(svg, box);
    fputs("><text x=\"3\" y=\"13\">", svg->stream);
    put_escaped(svg->stream, text, (size_t)(end - text));
    fprintf(svg->stream, "%s</text></svg>\n", cut ? "…" : "");
}

/* How much of `text` fits a line: whole words if it can, and always whole characters. */
static size_t line_length(const char *text) {
    const char *end = text, *gap = NULL;
    for (unsigned columns = 0; *end && columns < NOTE_COLUMNS; columns++)
        if (utf8_next(&end) == ' ')
            gap = end;
    return (size_t)((*end && gap ? gap : end) - text);
}

/* Returns how many lines they take. With `stream` NULL, that is all it does. */
static unsigned put_notes(FILE *stream, const caveat_vec *notes, unsigned first_row) {
    unsigned row = first_row;
    vec_for_each (note, notes) {
        AUTO_FREE char *text = string_format("%s: %s", note->code, note->text);
        for (const char *line = text; *line; line += line_length(line), row++) {
            if (!stream)
                continue;
            fprintf(stream, "<text class=\"note\" x=\"%d\" y=\"%u\" fill=\"%s\">", MARGIN,
                    (row + 1) * ROW, strcmp(note->code, NOTE_WARNING) == 0 ? "#a3200f" : "#333");
            put_escaped(stream, line, line_length(line));
            fputs("</text>\n", stream);
        }
    }
    return row - first_row;
}

static void put_legend(const struct svg *svg, unsigned row) {
    bool used[ARRAY_LEN(kinds)] = {0};
    vec_for_each (box, &svg->boxes)
        used[kind_of(svg, box)] = true;
    fprintf(svg->stream,
            "<text x=\"%d\" y=\"%u\" fill=\"#555\">Callees are below their callers, widest first.",
            MARGIN, (row + 1) * ROW);
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (used[i])
            fprintf(svg->stream, " <tspan dx=\"8\" fill=\"%s\">■</tspan> %s", kinds[i].colours[0],
                    kinds[i].legend);
    fputs("</text>\n", svg->stream);
}

static void put_document(struct svg *svg, const caveat_vec *notes) {
    FILE *stream = svg->stream;
    AUTO_FREE char *title = export_title(svg->tree.profile);
    unsigned legend_row = 1 + put_notes(NULL, notes, 1);
    unsigned controls_top = (legend_row + 1) * ROW + MARGIN, graph_top = controls_top + 3 * ROW;
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
            "font-family=\"sans-serif\" font-size=\"12\">\n<title>",
            WIDTH, graph_top + svg->rows * ROW + MARGIN);
    put_text(stream, title);
    fprintf(stream,
            "</title>\n<style>:root { width: 100%%; background: #fff } "
            "#frames rect:hover { stroke: #000 } #frames .match { fill: #e58cf0 }</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text x=\"%d\" y=\"%d\" font-size=\"14\" font-weight=\"bold\">",
            MARGIN, ROW);
    put_text(stream, title);
    fputs("</text>\n", stream);
    put_notes(stream, notes, 1);
    put_legend(svg, legend_row);
    fprintf(stream,
            "<svg id=\"controls\" x=\"%d\" y=\"%u\" height=\"%d\"/>\n"
            "<svg x=\"0.8%%\" y=\"%u\" width=\"98.4%%\">\n"
            "<g id=\"frames\" stroke=\"#fff\" stroke-width=\"0.3\">\n",
            MARGIN, controls_top, 3 * ROW, graph_top);
    vec_for_each (box, &svg->boxes)
        put_box(svg, box);
    fputs("</g>\n<g id=\"labels\" font-family=\"monospace\" pointer-events=\"none\">\n", stream);
    vec_for_each (box, &svg->boxes)
        put_label(svg, box);
    fprintf(stream, "</g>\n</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", SVG_SCRIPT);
}

struct error *export_svg(const struct export *export) {
    const struct selection *selection = export->selection;
    AUTO(svg_free) struct svg svg = {export, export->stream};
    struct tree_shape shape = {
        .code = &groupings[BY_FUNCTION],
        .owners = has_several_programs(selection) ? &groupings[BY_THREAD_NAME] : NULL,
        .heaviest = FRAME_LIMIT};
    struct error *err = tree_make_shaped(selection, &shape, &svg.tree);
    if (err)
        return err;
    AUTO(caveats_free) caveat_vec notes = export_notes(export);
    struct amount left_out = lay_out(&svg);
    if (left_out.samples)
        export_remark(
            export, &notes, "frames-left-out", "--focus FUNCTION, or scorch view",
            "only the %s widest frames are drawn: %s of the stacks end in a grey box that "
            "stands for narrower ones",
            text_count(FRAME_LIMIT).text,
            caveat_percent(amount_share(left_out, selection->total)).text);
    put_document(&svg, &notes);
    return NULL;
}
