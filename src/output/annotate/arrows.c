#include "output/annotate/arrows.h"

enum {
    UP = 1,
    DOWN = 2,
    RIGHT = 4, /* the arrow leaves its lane here, for the instruction */
};

struct arrow_row {
    uint8_t strokes[ARROW_LANES]; /* lane 0 is next to the instructions */
    bool is_target;
};

static size_t top_of(const struct arrow *arrow) {
    return arrow->from < arrow->to ? arrow->from : arrow->to;
}

static size_t bottom_of(const struct arrow *arrow) {
    return arrow->from < arrow->to ? arrow->to : arrow->from;
}

static int shortest_first(const void *a, const void *b) {
    int order = COMPARE(bottom_of(a) - top_of(a), bottom_of(b) - top_of(b));
    return order ? order : COMPARE(top_of(a), top_of(b));
}

/* Jumps to one target share a lane. `targets` has 1 + the target of what runs in each cell. */
static bool fits(const size_t *targets, const struct arrow *arrow, size_t lane) {
    for (size_t row = top_of(arrow); row <= bottom_of(arrow); row++) {
        size_t target = targets[row * ARROW_LANES + lane];
        if (target && target != arrow->to + 1)
            return false;
    }
    return true;
}

struct arrow_margin arrow_margin_make(arrow_vec *arrows, size_t rows) {
    struct arrow_margin margin = {.rows = memory_new(rows, sizeof *margin.rows)};
    AUTO_FREE size_t *targets = memory_new(rows, ARROW_LANES * sizeof *targets);
    vec_sort(arrows, shortest_first);
    vec_for_each (arrow, arrows) {
        size_t lane = 0, top = top_of(arrow), bottom = bottom_of(arrow);
        while (lane < ARROW_LANES && !fits(targets, arrow, lane))
            lane++;
        if (lane == ARROW_LANES || top == bottom)
            continue;
        for (size_t row = top; row <= bottom; row++) {
            targets[row * ARROW_LANES + lane] = arrow->to + 1;
            margin.rows[row].strokes[lane] |= row == top      ? DOWN | RIGHT
                                              : row == bottom ? UP | RIGHT
                                                              : UP | DOWN;
        }
        margin.rows[arrow->to].is_target = true;
        if (lane >= margin.lanes)
            margin.lanes = lane + 1;
    }
    return margin;
}

size_t arrow_margin_columns(const struct arrow_margin *margin) {
    return margin->lanes ? margin->lanes + 2 : 0;
}

void arrow_margin_draw(const struct arrow_margin *margin, size_t row, bool unicode,
                       struct buffer *out) {
    /* By strokes, then by whether a line comes in from the left, then by character set. */
    static const char *const glyphs[8][2][2] = {
        [0] = {{" ", " "}, {"-", "─"}},
        [UP | DOWN] = {{"|", "│"}, {"|", "│"}},
        [DOWN | RIGHT] = {{",", "╭"}, {"+", "┬"}},
        [UP | RIGHT] = {{"`", "╰"}, {"+", "┴"}},
        [UP | DOWN | RIGHT] = {{"+", "├"}, {"+", "┼"}},
    };
    if (!margin->lanes)
        return;
    const struct arrow_row *drawn = &margin->rows[row];
    bool from_left = false;
    for (size_t lane = margin->lanes; lane--;) {
        buffer_add_text(out, glyphs[drawn->strokes[lane]][from_left][unicode]);
        from_left |= (drawn->strokes[lane] & RIGHT) != 0;
    }
    buffer_add_text(out, drawn->is_target ? (unicode ? "▸" : ">") : glyphs[0][from_left][unicode]);
    buffer_add_byte(out, ' ');
}

void arrow_margin_free(struct arrow_margin *margin) {
    free(margin->rows);
}
