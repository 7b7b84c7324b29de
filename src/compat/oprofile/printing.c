#include "compat/oprofile/printing.h"

#include "base/memory.h"

#include <math.h>

struct short_text percent_text(double percent, bool with_sign) {
    struct short_text result;
    AUTO(buffer_free) struct buffer text = {0};
    if (with_sign && percent > 0)
        buffer_add_byte(&text, '+');
    if (!(fabs(percent) > 0))
        buffer_add_byte(&text, '0');
    else if (fabs(percent) <= 0.001)
        buffer_printf(&text, "%.1e", percent);
    else
        buffer_printf(&text, "%.*f", fabs(percent) >= 99.99995 ? 3 : 4, percent);
    snprintf(result.text, sizeof result.text, "%7s", buffer_string(&text));
    return result;
}

void print_source_text(FILE *out, const char *text) {
    AUTO_FREE char *copy = string_copy(text);
    for (char *rest = copy; rest;) {
        print_safely(out, "%s", strsep(&rest, "\t"));
        if (rest)
            fputc('\t', out);
    }
}

void xml_attribute(FILE *out, const char *name, const char *format, ...) {
    AUTO_FREE char *raw = FORMATTED(format);
    AUTO(buffer_free) struct buffer text = {0};
    text_add_printable(&text, raw);
    fprintf(out, " %s=\"", name);
    for (const char *at = buffer_string(&text); *at;) {
        const char *start = at;
        int32_t character = utf8_next(&at);
        const char *entity = character == '<'                             ? "&lt;"
                             : character == '>'                           ? "&gt;"
                             : character == '&'                           ? "&amp;"
                             : character == '"'                           ? "&quot;"
                             : character == 0xfffe || character == 0xffff ? "&#xfffd;"
                                                                          : NULL;
        if (entity)
            fputs(entity, out);
        else
            fwrite(start, 1, (size_t)(at - start), out);
    }
    fputc('"', out);
}
