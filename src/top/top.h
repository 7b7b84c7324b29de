/* What `top` shows, and what its keys do. */
#pragma once

#include "top/browse.h"
#include "top/screen.h"

enum top_mode {
    TOP_LIST,
    TOP_TYPING, /* a filter */
    TOP_HELP,
    TOP_WARNINGS,
};

struct top {
    struct browse browse;
    enum top_mode mode;
    bool is_paused, is_behind, wants_to_quit;
    size_t page;        /* the rows that the last frame had room for */
    size_t text_offset; /* the lines of help or warnings that are scrolled away */
};

/* True if the rows must be made anew. */
bool top_press(struct top *top, int key);
void top_print_keys(const struct terminal *terminal);

void top_draw(struct top *top, struct screen *screen);
/* As plain text. It needs a profile. `rows` is 0 for all. */
void top_print_snapshot(const struct browse *browse, const struct terminal *terminal, size_t rows);

/* The parts that both are made of. */
void top_print_heading(const struct browse *browse, const struct terminal *terminal);
void top_print_rows(const struct browse *browse, const struct terminal *terminal, size_t first,
                    size_t count);
