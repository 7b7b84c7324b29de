#include "output/text/terminal.h"

#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

enum {
    USUAL_WIDTH = 80,
};

static bool locale_is_utf8(void) {
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < ARRAY_LEN(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value && *value)
            return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
    }
    return false;
}

struct terminal terminal_of(FILE *stream) {
    struct terminal terminal = {.stream = stream};
    if (!isatty(fileno(stream)))
        return terminal;
    const char *kind = getenv("TERM"), *no_colour = getenv("NO_COLOR");
    const char *columns = getenv("COLUMNS");
    struct winsize size = {0};
    ioctl(fileno(stream), TIOCGWINSZ, &size);
    uint64_t width;
    if (!columns || !text_parse_number(columns, 1, UINT16_MAX, &width))
        width = size.ws_col ? size.ws_col : USUAL_WIDTH;
    terminal.width = width < LEAST_WIDTH      ? LEAST_WIDTH
                     : width > GREATEST_WIDTH ? GREATEST_WIDTH
                                              : (size_t)width;
    terminal.colour = !(no_colour && *no_colour) && !(kind && strcmp(kind, "dumb") == 0);
    terminal.unicode = locale_is_utf8();
    return terminal;
}

void terminal_put(const struct terminal *terminal, enum style style, const char *text) {
    static const char *const codes[] = {
        [STYLE_BOLD] = "1",  [STYLE_DIM] = "2",   [STYLE_HOT] = "31",
        [STYLE_WARM] = "33", [STYLE_GOOD] = "32", [STYLE_COMMAND] = "36",
    };
    AUTO(buffer_free) struct buffer out = {0};
    bool styled = terminal->colour && style != STYLE_PLAIN && *text;
    if (styled)
        buffer_printf(&out, "\033[%sm", codes[style]);
    text_add_printable(&out, text);
    if (styled)
        buffer_add_text(&out, "\033[0m");
    fputs(buffer_string(&out), terminal->stream);
}

void terminal_printf(const struct terminal *terminal, enum style style, const char *format, ...) {
    AUTO_FREE char *text = FORMATTED(format);
    terminal_put(terminal, style, text);
}

void terminal_pad(const struct terminal *terminal, size_t columns) {
    while (columns--)
        fputc_unlocked(' ', terminal->stream);
}

void terminal_newline(const struct terminal *terminal) {
    fputc('\n', terminal->stream);
}

/* wcwidth knows characters only under a UTF-8 locale, which is loaded when first needed. */
struct ruler {
    locale_t utf8;
};

static void ruler_free(struct ruler *ruler) {
    if (ruler->utf8)
        freelocale(ruler->utf8);
}

/* Moves past one character, and gives the columns that it takes. */
static size_t measure_next(struct ruler *ruler, const char **text) {
    const char *start = *text;
    int32_t character = utf8_next(text);
    if (text_is_control(character))
        return strlen("\\xNN") * (size_t)(*text - start);
    /* Latin letters, and the dots, arrows, lines and blocks that views draw with. */
    if (character < 0x300 || character == 0x2026 || character == 0x2192 ||
        (character >= 0x2500 && character < 0x25a0))
        return 1;
    if (!ruler->utf8)
        ruler->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous = uselocale(ruler->utf8);
    int width = wcwidth((wchar_t)character);
    uselocale(previous);
    return width < 0 ? 1 : (size_t)width;
}

size_t terminal_columns(const char *text) {
    AUTO(ruler_free) struct ruler ruler = {0};
    size_t columns = 0;
    for (; *text >= ' ' && *text <= '~'; text++)
        columns++;
    while (*text)
        columns += measure_next(&ruler, &text);
    return columns;
}

void terminal_wrap(const struct terminal *terminal, enum style style, size_t indent,
                   const char *text) {
    if (!terminal->width) {
        terminal_put(terminal, style, text);
        return;
    }
    AUTO_FREE char *words = string_copy(text);
    size_t column = indent;
    for (char *rest = words, *word; (word = strsep(&rest, " "));) {
        size_t columns = terminal_columns(word);
        if (column > indent && column + 1 + columns > terminal->width) {
            terminal_newline(terminal);
            terminal_pad(terminal, column = indent);
        } else if (word != words) {
            terminal_pad(terminal, 1);
            column++;
        }
        terminal_put(terminal, style, word);
        column += columns;
    }
}

const char *terminal_dots(const struct terminal *terminal) {
    return terminal->unicode ? "…" : "...";
}

void terminal_fit(const struct terminal *terminal, const char *text, size_t columns,
                  struct buffer *out) {
    size_t whole = terminal_columns(text);
    if (whole <= columns) {
        text_add_printable(out, text);
        return;
    }
    const char *dots =
        terminal_columns(terminal_dots(terminal)) <= columns ? terminal_dots(terminal) : "";
    size_t room = columns - terminal_columns(dots), head = room / 2, passed = 0;
    AUTO(ruler_free) struct ruler ruler = {0};
    const char *at = text;
    for (const char *next = at; *next; at = next) {
        size_t width = measure_next(&ruler, &next);
        if (passed + width > head)
            break;
        passed += width;
    }
    AUTO_FREE char *start = string_copy_n(text, (size_t)(at - text));
    text_add_printable(out, start);
    buffer_add_text(out, dots);
    for (size_t tail = room - passed; whole - passed > tail;)
        passed += measure_next(&ruler, &at);
    text_add_printable(out, at);
}

void terminal_bar(const struct terminal *terminal, double fraction, size_t columns,
                  struct buffer *out) {
    static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    size_t left =
        fraction > 0 ? (size_t)((fraction < 1 ? fraction : 1) * 8 * (double)columns + 0.5) : 0;
    for (size_t i = 0; i < columns; i++) {
        size_t filled = left < 8 ? left : 8;
        buffer_add_text(out, terminal->unicode ? eighths[filled] : filled >= 4 ? "#" : " ");
        left -= filled;
    }
}

void terminal_line(const struct terminal *terminal, enum style style, const char *format, ...) {
    AUTO_FREE char *text = FORMATTED(format);
    terminal_put(terminal, style, text);
    terminal_newline(terminal);
}

void terminal_paragraph(const struct terminal *terminal, enum style style, const char *text) {
    terminal_wrap(terminal, style, 0, text);
    terminal_newline(terminal);
}
