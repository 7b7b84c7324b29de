/* Text that may hold any bytes, and the spelling of numbers and times. */
#pragma once

#include "base/buffer.h"

#include <stdio.h>

/* Decodes one character and moves past it. A byte that is not valid UTF-8 gives -1 and is passed
 * over alone. `*text` must not be at the terminator. */
int32_t utf8_next(const char **text);
/* Whether a terminal would act on the character, or reorder the line for it. */
bool text_is_control(int32_t character);
/* Appends `text` with control characters and invalid bytes spelled as \xNN. */
void text_add_printable(struct buffer *out, const char *text);
/* Prints "PREFIXmessage" and, unless `hint` is NULL, "  try: hint" below it. Both are made
 * printable, except that a hint may have several lines. */
void text_print_message(FILE *stream, const char *prefix, const char *message, const char *hint);
/* Appends `word` so that a POSIX shell reads it back as that one word. */
void text_add_shell_word(struct buffer *out, const char *word);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Whether it is one of the words between the spaces of `list`. A word may begin or end with a *,
 * which stands for any text. */
bool text_is_listed(const char *text, const char *list);
/* How many insertions, deletions, changes and swaps of neighbours turn one word into the other.
 * Only the first 64 bytes of each count. */
unsigned text_distance(const char *a, const char *b);

/* A whole decimal number from `least` to `most`. */
bool text_parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number);
/* "500ms", "1.5s", "2m", "1h", "7d", "20us", or a bare number of seconds. */
bool text_parse_duration(const char *text, uint64_t *ns);

/* Returned by value, for use within one expression: `puts(text_count(n).text)`. */
struct short_text {
    char text[32];
};

struct short_text text_count(uint64_t count);    /* 1,234,567 */
struct short_text text_duration(uint64_t ns);    /* 1.23 s */
struct short_text text_byte_size(uint64_t size); /* 12.3 KB, in units of 1024 */
/* "12.3%". What is not zero never reads as 0.0%, nor less than all as 100.0%. */
struct short_text share_text(double share);

enum {
    NUMBER_TEXT_SIZE = 24 /* holds any integer, and any real as text_put_real spells it */
};

/* These spell a number as "%llu" and "%.15g" do, without a terminator, and give its end. printf
 * would take most of the time of a large export. */
char *text_put_uint(char *at, uint64_t number);
char *text_put_real(char *at, double number);
