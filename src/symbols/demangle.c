#include "symbols/demangle.h"

#include "base/text.h"
#include "base/vec.h"

#include <ctype.h>
#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

enum {
    MANGLED_LIMIT = 8 << 10, /* the demangler's stack grows with the name */
};

bool name_is_mangled(const char *name) {
    return name[0] == '_' && (name[1] == 'Z' || (name[1] == 'R' && isupper((uint8_t)name[2])));
}

/* The length of `name` without a last ".123", if it has one. */
static size_t without_number(const char *name, size_t length) {
    size_t at = length;
    while (at && isdigit((uint8_t)name[at - 1]))
        at--;
    return at > 1 && at < length && name[at - 1] == '.' ? at - 1 : length;
}

/* The length of `name` without a last "SUFFIX" or "SUFFIX.123", or 0 if it has none. */
static size_t without_suffix(const char *name, size_t length, const char *suffix) {
    size_t size = strlen(suffix);
    length = without_number(name, length);
    return length > size && memcmp(name + length - size, suffix, size) == 0 ? length - size : 0;
}

size_t name_cold_parent(const char *name) {
    return without_suffix(name, strlen(name), ".cold");
}

static size_t without_clone_suffixes(const char *name, size_t length) {
    static const char *const suffixes[] = {
        ".cold", ".part", ".isra", ".constprop", ".lto_priv", ".localalias", ".llvm", ".__uniq",
    };
    if (!memchr(name, '.', length))
        return length;
    for (size_t i = 0; i < ARRAY_LEN(suffixes);) {
        size_t shorter = without_suffix(name, length, suffixes[i]);
        length = shorter ? shorter : length;
        i = shorter ? 0 : i + 1;
    }
    return length;
}

/* A short name can spell a huge one, and the demanglers have no way to be told to stop. They
 * allocate only on the stack, so it is safe to jump out. */
struct demangling {
    struct buffer *out;
    size_t limit;
    jmp_buf too_long;
};

static void add_piece(const char *piece, size_t size, void *context) {
    struct demangling *demangling = context;
    if (demangling->out->len + size > demangling->limit)
        longjmp(demangling->too_long, 1);
    buffer_add(demangling->out, piece, size);
}

typedef int demangler(const char *name, int options, demangle_callbackref add, void *context);

static bool add_with(demangler *demangle, int options, struct buffer *out, const char *name) {
    struct demangling demangling = {.out = out, .limit = out->len + NAME_LIMIT};
    if (setjmp(demangling.too_long) == 0) {
        if (demangle(name, options, add_piece, &demangling))
            return true;
    }
    demangling.out->len = demangling.limit - NAME_LIMIT;
    return false;
}

/* gfortran spells a module's procedure __module_MOD_procedure. */
static bool add_fortran(struct buffer *out, const char *name) {
    const char *mark = text_starts_with(name, "__") ? strstr(name + 2, "_MOD_") : NULL;
    if (!mark || !islower((uint8_t)name[2]))
        return false;
    buffer_add(out, name + 2, (size_t)(mark - name) - 2);
    buffer_printf(out, "::%s", mark + strlen("_MOD_"));
    return true;
}

void name_add_demangled(struct buffer *out, const char *name) {
    /* Go's names may hold an @ of their own, after a dot or a slash. */
    size_t length = strcspn(name, "@");
    if (!length || strchr(name, '/'))
        length = strlen(name);
    length = length < NAME_LIMIT ? without_clone_suffixes(name, length) : NAME_LIMIT;
    AUTO_FREE char *bare = string_copy_n(name, length);
    if (name_is_mangled(bare) && length <= MANGLED_LIMIT) {
        /* Rust first: its older names are valid C++ names too. */
        if (add_with(rust_demangle_callback, DMGL_PARAMS, out, bare) ||
            add_with(cplus_demangle_v3_callback, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
                     out, bare))
            return;
    }
    if (!add_fortran(out, bare))
        buffer_add(out, bare, length);
}
