/* Numbers as OProfile spells them, and text that is safe for a terminal or for XML. */
#pragma once

#include "output/text/terminal.h"
#include "profile/profile.h"

/* Seven wide: 60.0000, 100.000, 5.0e-04, or a lone 0. */
struct short_text percent_text(double percent, bool with_sign);

static inline double percent_of(struct amount part, struct amount whole) {
    return whole.samples ? 100 * (double)part.samples / (double)whole.samples : 0;
}

/* Control characters become \xNN, line breaks and tabs too. */
#define print_safely(out, ...) terminal_printf(&(struct terminal){out}, STYLE_PLAIN, __VA_ARGS__)
/* Likewise, and ends the line. */
#define print_line_safely(out, ...) terminal_line(&(struct terminal){out}, STYLE_PLAIN, __VA_ARGS__)
/* Likewise, but tabs stay. */
void print_source_text(FILE *out, const char *text);
/* Writes ` name="value"`. */
__attribute__((format(printf, 3, 4))) void xml_attribute(FILE *out, const char *name,
                                                         const char *format, ...);
