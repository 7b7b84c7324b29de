/* Whether a file looks like the source that a line table describes. A line table can name any file
 * at all, and one that fails here is neither shown nor embedded, unless it has the binary's
 * checksum. That keeps out keys and configuration, but not a source file of which the author of a
 * binary knows the path and one word. */
#pragma once

#include "symbols/source/request.h"
#include "symbols/source/text.h"

/* Whether it ends as the source of a compiled language does, or lies among headers. */
bool source_has_source_name(const char *path);
/* Likewise for a file that a runtime names. A script may have no extension, but then begins with
 * #!. */
bool source_has_script_name(const char *path);
bool source_lone_cr_ends_line(const char *path);
/* Whether one of the request's functions is written near the line that declares it. */
bool source_holds_declaration(const struct source_request *request, const struct source_text *text);
/* The stricter test, for a file that was only guessed at: no line with code is blank, and at least
 * half of the functions are declared at the very line that the line table gives. */
bool source_fits_exactly(const struct source_request *request, const struct source_text *text);
