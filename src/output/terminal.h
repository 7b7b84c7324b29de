/* Text for people, on a terminal or not. Only a terminal gets colour, bars and cut names. */
#pragma once

#include "base/text.h"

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
void terminal_pad(const struct terminal *terminal, size_t columns);
void terminal_newline(const struct terminal *terminal);
/* Puts words from column `indent`, where the cursor is, and goes on there on further lines. */
void terminal_wrap(const struct terminal *terminal, enum style style, size_t indent,
                   const char *text);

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

/* Hot, warm or plain. */
enum style style_of_share(double share);
/* "12.3%". What is not zero never reads as 0.0%, nor less than all as 100.0%. */
struct short_text share_text(double share);
