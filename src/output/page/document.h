/* The HTML around a bundle from web/. No text from a recording is ever part of the markup. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct page_code {
    struct span script, style; /* as tools/bundle-web makes them */
    bool is_served;   /* it also loads served.js from where it came, and may talk to that server */
    bool runs_engine; /* it may compile WebAssembly */
};

/* Allows this script and this style, by their hashes, and nothing else. The caller frees it. */
char *page_document_policy(const struct page_code *code);

/* A document is its beginning, any number of sections, and its end. */
void page_document_begin(FILE *stream, const struct page_code *code);
/* `name` is lower-case letters and hyphens. */
ERROR_RESULT struct error *page_document_section(FILE *stream, const char *name, struct span bytes);
void page_document_end(FILE *stream, const struct page_code *code);
