#include "import/text/encoding.h"

#include "base/text.h"
#include "base/vec.h"
#include "import/spans.h"

#include <errno.h>
#include <iconv.h>

enum {
    THREAD_NAME_SIZE = 15
};

/* That of UTF-32LE begins like that of UTF-16LE, so it comes first. */
static const struct {
    const char *mark;
    size_t size;
    const char *encoding;
} marks[] = {
    {"\xff\xfe\0\0", 4, "UTF-32LE"},
    {"\0\0\xfe\xff", 4, "UTF-32BE"},
    {"\xff\xfe", 2, "UTF-16LE"},
    {"\xfe\xff", 2, "UTF-16BE"},
};

static struct error *convert(const char *encoding, struct span *text, struct buffer *storage) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return error_hint(error_errno(errno, "cannot convert from %s", encoding),
                          "save it as UTF-8");
    vec_reserve(storage, text->size + text->size / 2);
    char *in = (char *)text->data, *out = (char *)storage->items;
    size_t in_left = text->size, room = storage->cap;
    iconv(converter, &in, &in_left, &out, &room);
    iconv_close(converter);
    if (in_left)
        return error_hint(error_new("its byte order mark says %s, but %s bytes after the mark it "
                                    "is something else, or is cut short",
                                    encoding, text_count(text->size - in_left).text),
                          "save it again, as UTF-8");
    storage->len = storage->cap - room;
    *text = buffer_span(storage);
    return NULL;
}

struct error *text_decode(struct span *text, struct buffer *storage) {
    struct error *err = NULL;
    for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
        if (text->size >= marks[i].size && memcmp(text->data, marks[i].mark, marks[i].size) == 0) {
            *text = span_from(*text, marks[i].size);
            err = convert(marks[i].encoding, text, storage);
            break;
        }
    }
    span_take_prefix(text, "\xef\xbb\xbf");
    if (err || !text->size || !memchr(text->data, 0, text->size))
        return err;
    return error_hint(error_new("it is not a Scorch recording, a perf.data or a pprof file, and it "
                                "has NUL bytes, which no text in UTF-8 has"),
                      "make a recording with `scorch record -- COMMAND`\n"
                      "for UTF-16 without a byte order mark: "
                      "iconv -f UTF-16LE -t UTF-8 FILE | scorch report -");
}

/* How many bytes at the start are UTF-8. */
static size_t valid_size(struct span text) {
    size_t size = 0;
    while (size < text.size) {
        if (text.data[size] < 0x80) {
            size++;
            continue;
        }
        char character[5] = {0};
        memcpy(character, text.data + size, text.size - size < 4 ? text.size - size : 4);
        const char *end = character;
        if (utf8_next(&end) < 0)
            break;
        size += (size_t)(end - character);
    }
    return size;
}

bool text_is_utf8(struct span text) {
    return valid_size(text) == text.size;
}

bool text_is_cut_thread_name(struct span name) {
    struct span rest = span_from(name, valid_size(name));
    bool is_cut = name.size == THREAD_NAME_SIZE && rest.size && rest.size < 4 && *rest.data >= 0xc2;
    for (size_t i = 1; is_cut && i < rest.size; i++)
        is_cut = (rest.data[i] & 0xc0) == 0x80;
    return is_cut;
}

bool text_ends_in_blank(struct span text) {
    uint8_t last = text.size ? text.data[text.size - 1] : 0;
    return last == ' ' || last == '\t' ||
           (last == 0xa0 && text.size > 1 && text.data[text.size - 2] == 0xc2);
}

struct span text_trim(struct span text) {
    static const char *const blanks[] = {" ", "\t", "\xc2\xa0", "\xef\xbb\xbf", "\x1a"};
    for (size_t before = 0; before != text.size;) {
        before = text.size;
        for (size_t i = 0; i < ARRAY_LEN(blanks); i++) {
            size_t size = strlen(blanks[i]);
            if (text.size >= size && memcmp(text.data, blanks[i], size) == 0)
                text = (struct span){text.data + size, text.size - size};
            if (text.size >= size && memcmp(text.data + text.size - size, blanks[i], size) == 0)
                text.size -= size;
        }
    }
    return text;
}

struct span text_next_line(struct cursor *text) {
    size_t size = 0;
    while (size < text->left && text->at[size] != '\n' && text->at[size] != '\r')
        size++;
    struct span line = cursor_take(text, size);
    if (text->left && cursor_u8(text) == '\r' && text->left && *text->at == '\n')
        cursor_skip(text, 1);
    return text_trim(line);
}
