#include "base/text.h"

#include "base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

int32_t utf8_next(const char **text) {
    static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *at = (const uint8_t *)(*text)++;
    if (*at < 0x80)
        return *at;
    if (*at < 0xc2 || *at > 0xf4)
        return -1;
    int following = *at >= 0xf0 ? 3 : *at >= 0xe0 ? 2 : 1;
    int32_t character = *at & (0x3f >> following);
    for (int i = 1; i <= following; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return -1;
        character = character << 6 | (at[i] & 0x3f);
    }
    if (character < least[following] || character > 0x10ffff ||
        (character >= 0xd800 && character <= 0xdfff))
        return -1;
    *text += following;
    return character;
}

bool text_is_control(int32_t character) {
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void text_add_printable(struct buffer *out, const char *text) {
    while (*text) {
        const char *start = text;
        while (*text >= ' ' && *text <= '~')
            text++;
        if (text > start || !text_is_control(utf8_next(&text)))
            buffer_add(out, start, (size_t)(text - start));
        else
            for (; start < text; start++)
                buffer_printf(out, "\\x%02x", (uint8_t)*start);
    }
}

void text_print_message(FILE *stream, const char *prefix, const char *message, const char *hint) {
    AUTO(buffer_free) struct buffer out = {0};
    buffer_add_text(&out, prefix);
    text_add_printable(&out, message);
    AUTO_FREE char *lines = hint && *hint ? string_copy(hint) : NULL;
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        buffer_add_text(&out, line == lines ? "\n  try: " : "\n       ");
        text_add_printable(&out, line);
    }
    fprintf(stream, "%s\n", buffer_string(&out));
}

void text_add_shell_word(struct buffer *out, const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=.,/:@%";
    if (*word && word[strspn(word, plain)] == '\0') {
        buffer_add_text(out, word);
        return;
    }
    buffer_add_byte(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add_byte(out, (uint8_t)*word);
    }
    buffer_add_byte(out, '\'');
}

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_is_listed(const char *text, const char *list) {
    size_t text_length = strlen(text);
    for (const char *word = list, *end; *word; word = end + (*end == ' ')) {
        end = word + strcspn(word, " ");
        bool any_start = *word == '*', any_end = end > word + any_start && end[-1] == '*';
        word += any_start;
        size_t length = (size_t)(end - word) - any_end;
        if (length > text_length || (!any_start && !any_end && length != text_length))
            continue;
        if (any_start && any_end
                ? memmem(text, text_length, word, length) != NULL
                : memcmp(any_start ? text + text_length - length : text, word, length) == 0)
            return true;
    }
    return false;
}

static unsigned lesser(unsigned a, unsigned b) {
    return a < b ? a : b;
}

unsigned text_distance(const char *a, const char *b) {
    enum {
        LONGEST = 64
    };
    size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST);
    uint8_t cost[LONGEST + 1][LONGEST + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            unsigned best = (unsigned)(i + j);
            if (i && j) {
                best = lesser(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = lesser(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1] ? 1U : 0U));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = lesser(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[rows][columns];
}

bool text_parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number) {
    if (*text < '0' || *text > '9')
        return false;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return !*end && !errno && *number >= least && *number <= most;
}

bool text_parse_duration(const char *text, uint64_t *ns) {
    static const struct {
        const char *suffix;
        uint64_t ns;
    } units[] = {
        {"", SECOND},          {"ns", 1},          {"us", MICROSECOND},  {"ms", MILLISECOND},
        {"s", SECOND},         {"m", 60 * SECOND}, {"min", 60 * SECOND}, {"h", 3600 * SECOND},
        {"d", 86400 * SECOND},
    };
    char *end;
    double amount = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        double total = amount * (double)units[i].ns;
        if (strcmp(end, units[i].suffix) == 0 && total < 4e18) {
            *ns = (uint64_t)(total + 0.5);
            return true;
        }
    }
    return false;
}

struct short_text text_count(uint64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct short_text out = {0};
    for (int i = 0, at = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            out.text[at++] = ',';
        out.text[at++] = digits[i];
    }
    return out;
}

static struct short_text three_digits(double amount, const char *unit) {
    struct short_text out;
    int decimals = amount >= 99.95 || amount == 0 ? 0 : amount >= 9.995 ? 1 : 2;
    snprintf(out.text, sizeof out.text, "%.*f %s", decimals, amount, unit);
    return out;
}

struct short_text text_duration(uint64_t ns) {
    if (ns >= SECOND - MILLISECOND / 2 || ns == 0)
        return three_digits((double)ns / (double)SECOND, "s");
    if (ns >= MILLISECOND - MICROSECOND / 2)
        return three_digits((double)ns / (double)MILLISECOND, "ms");
    return three_digits((double)ns / (double)MICROSECOND, "us");
}

struct short_text text_byte_size(uint64_t size) {
    static const char *const units[] = {"KB", "MB", "GB", "TB"};
    if (size < 1024) {
        struct short_text out;
        snprintf(out.text, sizeof out.text, "%" PRIu64 " B", size);
        return out;
    }
    double amount = (double)size / 1024;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < ARRAY_LEN(units); unit++)
        amount /= 1024;
    return three_digits(amount, units[unit]);
}

struct short_text share_text(double share) {
    if (share > 0 && share < 0.0005)
        return (struct short_text){"<0.1%"};
    if (share < 1 && share >= 0.9995)
        return (struct short_text){">99.9%"};
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.1f%%", 100 * share);
    return out;
}

char *text_put_uint(char *at, uint64_t number) {
    size_t length = 1;
    for (uint64_t least = 10; length < 20 && number >= least; least *= 10)
        length++;
    char *digit = at + length;
    for (; number >= 100; number /= 100) {
        unsigned pair = (unsigned)(number % 100);
        *--digit = (char)('0' + pair % 10);
        *--digit = (char)('0' + pair / 10);
    }
    digit[-1] = (char)('0' + (unsigned)number % 10);
    if (number >= 10)
        *at = (char)('0' + (unsigned)number / 10);
    return at + length;
}

char *text_put_real(char *at, double number) {
    /* Most are whole, or are nanoseconds in milliseconds. */
    const uint32_t million = 1000 * 1000;
    uint64_t millionths = number >= 1 && number < 1e9 ? (uint64_t)(number * million + 0.5) : 0;
    if ((double)millionths / million != number || signbit(number))
        return at + snprintf(at, NUMBER_TEXT_SIZE, "%.15g", number);
    at = text_put_uint(at, millionths / million);
    if (millionths % million == 0)
        return at;
    char *end = text_put_uint(at, million + millionths % million);
    *at = '.';
    while (end[-1] == '0')
        end--;
    return end;
}
