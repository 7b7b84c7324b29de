#include "symbols/names/demangle.h"

#include "base/map.h"
#include "base/text.h"
#include "symbols/location.h"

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

/* First those of clones, then those that keep the static functions of different files apart, then
 * those of a coroutine's parts, which only a mangled name has. */
static const char *const suffixes[] = {
    ".cold", ".part",   ".isra",  ".constprop", ".localalias", ".lto_priv",
    ".llvm", ".__uniq", ".actor", ".resume",    ".destroy",    ".cleanup",
};

enum {
    CLONE_SUFFIXES = 5,
    PLAIN_SUFFIXES = 8,
};

static size_t without_suffixes(const char *name, size_t length, size_t count) {
    if (!memchr(name, '.', length))
        return length;
    for (size_t i = 0; i < count;) {
        size_t shorter = without_suffix(name, length, suffixes[i]);
        length = shorter ? shorter : length;
        i = shorter ? 0 : i + 1;
    }
    return length;
}

size_t name_original_length(const char *name) {
    return without_suffixes(name, strlen(name), CLONE_SUFFIXES);
}

size_t name_bare_length(const char *name) {
    /* Go's names may hold an @ of their own, after a dot or a slash. So do Microsoft's. */
    size_t length = strcspn(name, "@");
    if (!length || strchr(name, '/') || name[0] == '?')
        length = strlen(name);
    return without_suffixes(name, length,
                            name_is_mangled(name) ? ARRAY_LEN(suffixes) : PLAIN_SUFFIXES);
}

/* The symbol of the function that `name` is or is a part of, for the caller to free. The parts of
 * g++'s coroutines take one parameter, whose type is called SYMBOL.Frame. */
static char *function_symbol(const char *name) {
    static const char frame[] = ".Frame";
    size_t length = name_bare_length(name);
    const char *end = name_is_mangled(name) && length <= MANGLED_LIMIT ? strstr(name, frame) : NULL;
    for (const char *at = name; end && at < end; at++) {
        char *symbol;
        if (isdigit((uint8_t)*at) && *at != '0' &&
            strtoul(at, &symbol, 10) == (size_t)(end - symbol) + strlen(frame) && symbol < end)
            return string_copy_n(symbol, (size_t)(end - symbol));
    }
    return string_copy_n(name, length);
}

bool name_is_rust(const char *name) {
    const size_t hash_length = strlen("17h0123456789abcdefE");
    size_t length = name_is_mangled(name) ? name_bare_length(name) : 0;
    return length && (name[1] == 'R' || (length > hash_length && name[length - 1] == 'E' &&
                                         text_starts_with(name + length - hash_length, "17h")));
}

/* Whether the encoding after a Z is that of a static function: L stands before its own name. */
static bool is_static(const char *encoding, const char *end) {
    char *at = (char *)encoding + (*encoding == 'N');
    at += text_starts_with(at, "St") ? 2 : 0;
    while (isdigit((uint8_t)*at)) {
        size_t length = strtoul(at, &at, 10);
        at += length < (size_t)(end - at) ? length : (size_t)(end - at);
    }
    return *at == 'L' && isdigit((uint8_t)at[1]);
}

bool name_is_unique(const char *name) {
    if (!name_is_mangled(name) || name_is_rust(name))
        return name_is_mangled(name);
    /* A later Z may start the function around a lambda or a local class. */
    const char *end = name + strlen(name);
    for (const char *at = name; (at = strchr(at, 'Z')) && at - name < MANGLED_LIMIT; at++)
        if (is_static(at + 1, end))
            return false;
    return !strstr(name, "_GLOBAL__N") && !strstr(name, "$_");
}

uint32_t name_tag(const char *name) {
    AUTO_FREE char *symbol = function_symbol(name);
    size_t length = strlen(symbol);
    /* The ABI gives a constructor or destructor up to three symbols: C1, D0 and so on. */
    for (char *at = symbol; (at = strpbrk(at, "CD")); at++)
        if (at[1] >= '0' && at[1] <= '5' && at[2] && strchr("EIB", at[2]))
            at[1] = '1';
    return function_tag(hash_bytes(symbol, length, 0));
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

/* Microsoft's C++ spells shop::Till::ring as ?ring@Till@shop@@, and then its type. The names of
 * templates and operators, and those that refer back to an earlier part, stay as they are. */
static bool add_microsoft(struct buffer *out, const char *name) {
    const char *end = name[0] == '?' ? strstr(name, "@@") : NULL;
    /* ??0 and ??1 stand for the constructor and the destructor of the class that follows. */
    bool is_destructor = text_starts_with(name, "??1");
    bool repeats_class = is_destructor || text_starts_with(name, "??0");
    const char *first = name + (repeats_class ? 3 : 1);
    if (!end || end <= first)
        return false;
    for (const char *at = first; at < end; at++)
        if (*at == '?' || (isdigit((uint8_t)*at) && (at == first || at[-1] == '@')))
            return false;
    for (const char *part = end; part > first;) {
        const char *part_end = part == end ? end : part - 1;
        for (part = part_end; part > first && part[-1] != '@';)
            part--;
        buffer_printf(out, "%s%.*s", part_end == end ? "" : "::", (int)(part_end - part), part);
    }
    if (repeats_class)
        buffer_printf(out, "::%s%.*s", is_destructor ? "~" : "", (int)strcspn(first, "@"), first);
    return true;
}

void name_add_demangled(struct buffer *out, const char *name) {
    AUTO_FREE char *bare = function_symbol(name);
    size_t length = strnlen(bare, NAME_LIMIT);
    bare[length] = '\0';
    if (name_is_mangled(bare) && length <= MANGLED_LIMIT) {
        /* Rust first: its older names are valid C++ names too. */
        if (add_with(rust_demangle_callback, DMGL_PARAMS, out, bare) ||
            add_with(cplus_demangle_v3_callback, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
                     out, bare))
            return;
    }
    if (!add_fortran(out, bare) && !add_microsoft(out, bare))
        buffer_add(out, bare, length);
}
