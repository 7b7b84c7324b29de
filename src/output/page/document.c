#include "output/page/document.h"

#include "base/vec.h"

#include <errno.h>
#include <libdeflate.h>
#include <sha2.h>

enum {
    /* A large section is mostly numbers, on which the higher level gains little for its time. */
    LARGE_SECTION = 8 << 20,
    USUAL_LEVEL = 6,
    QUICK_LEVEL = 1,
    /* Its base64 must fit one string, which has under 512 MB in Chromium. */
    LARGEST_SECTION = 256 << 20,
};

static void add_base64(struct buffer *out, const uint8_t *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    vec_reserve(out, size / 3 * 4 + 4);
    uint8_t *text = out->items + out->len;
    for (size_t at = 0; at < size; at += 3) {
        size_t count = size - at < 3 ? size - at : 3;
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < count ? bytes[at + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            *text++ = i <= count ? (uint8_t)digits[group >> (18 - 6 * i) & 63] : '=';
    }
    out->len = (size_t)(text - out->items);
}

static void allow_by_hash(struct buffer *policy, const char *directive, struct span content) {
    uint8_t hash[SHA256_DIGEST_LENGTH];
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, content.data, content.size);
    SHA256Final(hash, &context);
    buffer_printf(policy, "; %s 'sha256-", directive);
    add_base64(policy, hash, sizeof hash);
    buffer_add_byte(policy, '\'');
}

char *page_document_policy(const struct page_code *code) {
    struct buffer policy = {0};
    buffer_add_text(&policy, "default-src 'none'");
    allow_by_hash(&policy, "script-src", code->script);
    if (code->runs_engine)
        buffer_add_text(&policy, " 'wasm-unsafe-eval'");
    if (code->is_served)
        buffer_add_text(&policy, " 'self'; connect-src 'self'");
    allow_by_hash(&policy, "style-src", code->style);
    buffer_add_text(&policy,
                    "; img-src data:; worker-src blob:; base-uri 'none'; form-action 'none'"
                    "; require-trusted-types-for 'script'; trusted-types search");
    return buffer_take_string(&policy);
}

void page_document_begin(FILE *stream, const struct page_code *code) {
    AUTO_FREE char *policy = page_document_policy(code);
    fprintf(stream,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"%s\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta name=\"referrer\" content=\"no-referrer\">\n"
            "<meta name=\"generator\" content=\"scorch " SCORCH_VERSION "\">\n"
            "<link rel=\"icon\" href=\"data:image/svg+xml,%%3Csvg "
            "xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%%3E%%3Cpath fill='%%23d9541e' "
            "d='M1 11h14v4H1zM2 6h10v4H2zM4 1h5v4H4z'/%%3E%%3C/svg%%3E\">\n"
            "<title>Scorch</title>\n<style>",
            policy);
    fwrite(code->style.data, 1, code->style.size, stream);
    fputs("</style>\n<body>\n<p id=\"loading\">Loading the page. If this stays, the file is "
          "incomplete, or JavaScript is off.</p>\n",
          stream);
}

struct error *page_document_section(FILE *stream, const char *name, struct span bytes) {
    struct libdeflate_compressor *compressor =
        libdeflate_alloc_compressor(bytes.size > LARGE_SECTION ? QUICK_LEVEL : USUAL_LEVEL);
    if (!compressor)
        return error_errno(ENOMEM, "cannot compress the page");
    size_t room = libdeflate_zlib_compress_bound(compressor, bytes.size);
    AUTO_FREE uint8_t *packed = memory_new(room, 1);
    size_t size = libdeflate_zlib_compress(compressor, bytes.data, bytes.size, packed, room);
    libdeflate_free_compressor(compressor);
    if (size > LARGEST_SECTION)
        return error_hint(error_new("the page is too large: its %s takes more than %d MB", name,
                                    LARGEST_SECTION >> 20),
                          "a filter such as --time or --comm");
    AUTO(buffer_free) struct buffer text = {0};
    add_base64(&text, packed, size);
    fprintf(stream, "<script type=\"application/octet-stream\" id=\"section-%s\">", name);
    fwrite(text.items, 1, text.len, stream);
    fputs("</script>\n", stream);
    return NULL;
}

void page_document_end(FILE *stream, const struct page_code *code) {
    fputs("<script>", stream);
    fwrite(code->script.data, 1, code->script.size, stream);
    fputs("</script>\n", stream);
    if (code->is_served)
        fputs("<script src=\"served.js\" defer></script>\n", stream);
    fputs("</html>\n", stream);
}
