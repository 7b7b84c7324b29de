/* Text in CSV that is safe to open in a spreadsheet. */
#pragma once

#include <stdio.h>

struct csv_style {
    const char *delimiter;
    const char *also_quoted; /* characters, besides the delimiter and the quote */
    unsigned indent;         /* spaces before the cell, and outside its quotes */
};

/* What a spreadsheet would run as a formula gets a leading apostrophe, and control characters are
 * spelled \xNN. */
void csv_put(FILE *stream, const char *text, struct csv_style style);
