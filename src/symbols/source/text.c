#include "symbols/source/text.h"

#include "base/text.h"

bool source_is_text(struct span content) {
    if (!content.size || memchr(content.data, '\0', content.size))
        return false;
    size_t looked_at = content.size < 4096 ? content.size : 4096, controls = 0;
    for (size_t i = 0; i < looked_at; i++)
        controls += content.data[i] < ' ' && (content.data[i] < '\t' || content.data[i] > '\r');
    return controls * 20 <= looked_at;
}

struct source_text source_text_split(struct span content, bool lone_cr_ends_line) {
    struct source_text text = {.content = content};
    size_t at = content.size >= 3 && memcmp(content.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (at < content.size) {
        vec_push(&text.starts, (uint32_t)at);
        const uint8_t *feed = memchr(content.data + at, '\n', content.size - at);
        size_t end = feed ? (size_t)(feed - content.data) : content.size;
        const uint8_t *cr = NULL;
        while (lone_cr_ends_line && (cr = memchr(content.data + at, '\r', end - at))) {
            at = (size_t)(cr - content.data) + 1;
            if (at < end)
                vec_push(&text.starts, (uint32_t)at);
        }
        at = end + 1;
    }
    return text;
}

static void add_windows_1252(struct buffer *out, uint8_t byte) {
    static const char *const before_latin_1[32] = {
        "€", "�", "‚", "ƒ", "„", "…", "†", "‡", "ˆ", "‰", "Š", "‹", "Œ", "�", "Ž", "�",
        "�", "‘", "’", "“", "”", "•", "–", "—", "˜", "™", "š", "›", "œ", "�", "ž", "Ÿ",
    };
    if (byte < 0xa0) {
        buffer_add_text(out, before_latin_1[byte % 32]);
    } else {
        buffer_add_byte(out, (uint8_t)(0xc0 | byte >> 6));
        buffer_add_byte(out, (uint8_t)(0x80 | (byte & 0x3f)));
    }
}

void source_text_add_line(const struct source_text *text, uint32_t number, struct buffer *out) {
    if (!number || number > text->starts.len)
        return;
    const uint8_t *start = text->content.data + text->starts.items[number - 1];
    size_t end = number < text->starts.len ? text->starts.items[number] : text->content.size;
    size_t size = end - text->starts.items[number - 1];
    while (size && start[size - 1] >= '\n' && start[size - 1] <= '\r')
        size--;
    char line[SOURCE_LINE_LIMIT + 4] = {0}; /* with room for the end of the last character */
    memcpy(line, start, size < sizeof line ? size : sizeof line - 1);
    const char *at = line;
    while (*at && at < line + SOURCE_LINE_LIMIT) {
        const char *character = at;
        if (utf8_next(&at) < 0)
            add_windows_1252(out, (uint8_t)*character);
        else
            buffer_add(out, character, (size_t)(at - character));
    }
    if (size > SOURCE_LINE_LIMIT && *at)
        buffer_add_text(out, "…");
}

void source_text_free(struct source_text *text) {
    vec_free(&text->starts);
}
