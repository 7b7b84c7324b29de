#include "output/data/csv.h"

#include "base/text.h"

#include <string.h>

static bool starts_formula(const char *text) {
    text += strspn(text, " \"");
    return *text && strchr("=+-@", *text);
}

static bool is_plain_word(const char *text) {
    while ((*text >= '.' && *text <= '9') || (*text >= 'A' && *text <= 'Z') || *text == '_' ||
           (*text >= 'a' && *text <= 'z'))
        text++;
    return !*text;
}

void csv_put(FILE *stream, const char *text, struct csv_style style) {
    if (!style.indent && *style.delimiter == ',' && is_plain_word(text)) {
        fputs_unlocked(text, stream);
        return;
    }
    AUTO(buffer_free) struct buffer printable = {0};
    text_add_printable(&printable, text);
    const char *cell = buffer_string(&printable);
    bool is_quoted = strstr(cell, style.delimiter) || strchr(cell, '"') ||
                     strpbrk(cell, style.also_quoted ?: "");
    /* A spreadsheet heeds only a quote that begins its cell. Outside one, any delimiter begins a
     * new cell, and in many countries a semicolon does so even within. */
    bool is_protected = is_quoted && !style.indent;
    if (style.indent)
        fprintf(stream, "%*s", (int)style.indent, "");
    if (is_quoted)
        fputc_unlocked('"', stream);
    for (const char *at = cell; *at; at++) {
        bool may_begin = at == cell || at[-1] == ';' ||
                         (!is_protected && (at[-1] == ',' || strchr(style.delimiter, at[-1])));
        if (may_begin && starts_formula(at))
            fputc_unlocked('\'', stream);
        if (*at == '"')
            fputc_unlocked('"', stream);
        fputc_unlocked(*at, stream);
    }
    if (is_quoted)
        fputc_unlocked('"', stream);
}
