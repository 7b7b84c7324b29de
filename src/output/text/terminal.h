/* Text for people, on a terminal or not. Only a terminal gets colour, bars and cut names. */
#pragma once

#include "base/text.h"

enum {
    LEAST_WIDTH = 40,
    GREATEST_WIDTH = 1000,
};

struct terminal {
    FILE *stream;
    size_t width; /* in columns; 0 if this is no terminal, and lines may be of any length */
    bool colour;
    bool unicode; /* whether lines and bars may be drawn with more than ASCII */
};

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_HOT,     /* red */
    STYLE_WARM,    /* yellow */
    STYLE_GOOD,    /* green */
    STYLE_COMMAND, /* cyan */
};

/* Heeds NO_COLOR, TERM, COLUMNS and the locale's character set. */
struct terminal terminal_of(FILE *stream);

/* Control characters and invalid bytes, newlines too, are spelled \xNN. */
void terminal_put(const struct terminal *terminal, enum style style, const char *text);
__attribute__((format(printf, 3, 4))) void
terminal_printf(const struct terminal *terminal, enum style style, const char *format, ...);
/* Likewise, and ends the line. */
__attribute__((format(printf, 3, 4))) void terminal_line(const struct terminal *terminal,
                                                         enum style style, const char *format, ...);
void terminal_pad(const struct terminal *terminal, size_t columns);
void terminal_newline(const struct terminal *terminal);
/* Puts words from column `indent`, where the cursor is, and goes on there on further lines. */
void terminal_wrap(const struct terminal *terminal, enum style style, size_t indent,
                   const char *text);
/* Wrapped from the margin, and ends its last line. */
void terminal_paragraph(const struct terminal *terminal, enum style style, const char *text);

/* The columns that terminal_put takes for `text`. */
size_t terminal_columns(const char *text);
/* The mark for what is left out. */
const char *terminal_dots(const struct terminal *terminal);
/* Appends `text`, printable, with its middle left out if it is wider than `columns`. */
void terminal_fit(const struct terminal *terminal, const char *text, size_t columns,
                  struct buffer *out);
/* Appends a bar that fills `fraction` of `columns`, and spaces for the rest. */
void terminal_bar(const struct terminal *terminal, double fraction, size_t columns,
                  struct buffer *out);

static inline enum style style_of_share(double share) {
    return share >= 0.2 ? STYLE_HOT : share >= 0.05 ? STYLE_WARM : STYLE_PLAIN;
}
