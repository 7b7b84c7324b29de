#include "server/own_pages.h"

#include "base/json.h"
#include "output/page/document.h"

#include <errno.h>

static const unsigned char script[] = {
#include "launcher_script.inc"
};
static const unsigned char style[] = {
#include "launcher_style.inc"
};
static const unsigned char served[] = {
#include "served_script.inc"
};

static const struct page_code code = {{script, sizeof script}, {style, sizeof style}, true};

void start_page_write(FILE *stream) {
    page_document_begin(stream, &code);
    page_document_end(stream, &code);
}

void failure_page_write(const struct error *failure, FILE *stream) {
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    struct json json = {open_memstream(&text, &size)};
    if (!json.stream)
        return;
    json_object(&json, NULL);
    json_string(&json, "message", failure->message);
    json_string(&json, "hint", failure->hint);
    json_bool(&json, "is_empty", failure->errno_value == ENODATA);
    json_end_object(&json);
    if (fclose(json.stream) != 0)
        return;
    page_document_begin(stream, &code);
    error_free(page_document_section(stream, "failure", (struct span){(uint8_t *)text, size}));
    page_document_end(stream, &code);
}

char *own_pages_policy(void) {
    return page_document_policy(&code);
}

struct span served_script(void) {
    return (struct span){served, sizeof served};
}
