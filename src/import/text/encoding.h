/* Text as editors and shells save it: UTF-8, or what its byte order mark says. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Takes a byte order mark off `text`. If it is that of UTF-16 or UTF-32, the text becomes UTF-8 in
 * `storage`. Text without a mark is left as it is. Any with a NUL is refused. */
ERROR_RESULT struct error *text_decode(struct span *text, struct buffer *storage);
bool text_is_utf8(struct span text);
/* Whether it is UTF-8 that the kernel cut within a character, as it does to a thread's name. */
bool text_is_cut_thread_name(struct span name);

/* Takes the next line, which may end in LF, CRLF or CR, without the blanks and marks around it. */
struct span text_next_line(struct cursor *text);
/* Without the spaces, tabs, no-break spaces and byte order marks at either end. */
struct span text_trim(struct span text);
/* In a space, a tab or a no-break space. */
bool text_ends_in_blank(struct span text);
