#include "runtimes/v8/functions.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>

enum {
    SHARED_DATA = 8,
    INTERPRETER_DATA_BYTECODE = 8,
    SCRIPT_LINE_OFFSET = 24,
    SCRIPT_ID = 64,
    DEBUG_INFO_SCRIPT = 24,
    NUMBER_AFTER_SCRIPT = 20, /* in a SharedFunctionInfo: its number within the script */
    HEAP_PAGE = 256 << 10,
    SEARCH_COST_RATIO = 20, /* searches take no more than this part of the time, after the first */

    /* The slots of a ScopeInfo, which follow its map. */
    SCOPE_LOCAL_COUNT = 2,
    SCOPE_START = 3,         /* if the variables come later than this */
    SCOPE_INLINE_NAMES = 75, /* from this many on, one table holds the names of the variables */
    SCOPE_START_AFTER_NAME = 3,
    SCOPE_INFERRED_AFTER_NAME = 2,
};

const char *v8_sources_keep(struct v8_sources *sources, const char *text) {
    size_t known = sources->texts.strings.len;
    const char *kept = interned(&sources->texts, intern(&sources->texts, text));
    sources->bytes += sources->texts.strings.len > known ? strlen(text) + 64 : 0;
    return kept;
}

void v8_sources_free(struct v8_sources *sources) {
    for (struct v8_script *script = NULL; (script = dict_next(&sources->scripts, script));)
        vec_free(&script->line_starts);
    dict_free(&sources->scripts);
    interner_free(&sources->texts);
    *sources = (struct v8_sources){0};
}

uint64_t v8_bytecode_in(const struct v8_heap *heap, uint64_t data) {
    int32_t type = v8_type(heap, data);
    if (type == heap->layout->interpreter_data_type) {
        data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
        type = v8_type(heap, data);
    }
    return type == heap->layout->bytecode_type ? data : 0;
}

uint64_t v8_function_bytecode(const struct v8_heap *heap, uint64_t shared) {
    if (v8_type(heap, shared) != heap->layout->shared_type)
        return 0;
    uint64_t data = v8_field(heap, shared, SHARED_DATA);
    if (v8_type(heap, data) == heap->layout->code_type)
        data = v8_field(heap, data, heap->build->version->code_data);
    return v8_bytecode_in(heap, data);
}

static void remember_page(struct v8_sources *sources, uint64_t shared) {
    uint64_t page = shared - shared % HEAP_PAGE;
    size_t at = 0;
    while (at + 1 < ARRAY_LEN(sources->pages) && sources->pages[at] != page)
        at++;
    memmove(sources->pages + 1, sources->pages, at * sizeof page);
    sources->pages[0] = page;
}

static uint64_t search_page(const struct v8_heap *heap, uint64_t page, uint64_t *words,
                            uint64_t bytecode) {
    if (!page || !runtime_read(heap->runtime, page, words, HEAP_PAGE))
        return 0;
    for (size_t i = 0, tries = 0; i < HEAP_PAGE / V8_WORD && tries < 16; i++) {
        uint64_t shared = page + i * V8_WORD - SHARED_DATA + 1;
        tries += words[i] == bytecode;
        if (words[i] == bytecode && v8_function_bytecode(heap, shared) == bytecode)
            return shared;
    }
    return 0;
}

uint64_t v8_function_search(const struct v8_heap *heap, struct v8_sources *sources,
                            uint64_t bytecode) {
    uint64_t now = clock_now(), before = clock_read(CLOCK_THREAD_CPUTIME_ID), shared = 0;
    if (now + SECOND < sources->next_search || !v8_bytecode_in(heap, bytecode))
        return 0;
    AUTO_FREE uint64_t *words = memory_resize(NULL, HEAP_PAGE, 1);
    for (size_t i = 0; i < ARRAY_LEN(sources->pages) && !shared; i++)
        shared = search_page(heap, sources->pages[i], words, bytecode);
    sources->next_search = (now > sources->next_search ? now : sources->next_search) +
                           (clock_read(CLOCK_THREAD_CPUTIME_ID) - before) * SEARCH_COST_RATIO;
    return shared;
}

/* An ES module is named by its URL. */
static void turn_into_path(char *name) {
    if (!text_starts_with(name, "file:///"))
        return;
    char *to = name;
    for (const char *from = name + strlen("file://"); *from && *from != '?' && *from != '#';) {
        bool is_escape =
            *from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2]);
        *to++ = is_escape ? (char)strtoul((char[]){from[1], from[2], 0}, NULL, 16) : *from;
        from += is_escape ? 3 : 1;
    }
    *to = 0;
}

static const struct v8_script *read_script(const struct v8_heap *heap, struct v8_sources *sources,
                                           uint64_t object, struct v8_trail *trail) {
    if (v8_type(heap, object) != heap->layout->script_type)
        return NULL;
    uint64_t id = v8_follow(heap, object, SCRIPT_ID, trail);
    uint64_t source = v8_field(heap, object, heap->layout->script_source);
    uint64_t name = v8_field(heap, object, heap->layout->script_name);
    AUTO(buffer_free) struct buffer text = {0};
    if (!v8_string_text(heap, name, &text) &&
        v8_type(heap, name) < heap->layout->first_nonstring_type)
        return NULL; /* it is being moved */
    char *file = buffer_string(&text);
    turn_into_path(file);

    /* Each worker numbers its own scripts. The address would change when the script moves. */
    bool is_new;
    struct v8_script *script = dict_insert(
        &sources->scripts, &is_new,
        KEY_NUMBERS(id, v8_string_length(heap, source), *file ? 0 : object), key_text(file));
    if (is_new) {
        script->file = v8_sources_keep(sources, *file ? file : "[eval]");
        script->first_line = v8_integer(v8_field(heap, object, SCRIPT_LINE_OFFSET));
        script->has_lines = v8_string_lines(heap, source, &script->line_starts);
        sources->bytes += 256 + text.len + script->line_starts.cap * sizeof(uint32_t);
    }
    return script;
}

uint32_t v8_script_line(const struct v8_script *script, int64_t position) {
    if (!script->has_lines || position < 0)
        return 0;
    size_t low = 0, high = script->line_starts.len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (script->line_starts.items[middle] <= position)
            low = middle + 1;
        else
            high = middle;
    }
    int64_t line = (int64_t)low + 1 + script->first_line;
    return line > 0 ? (uint32_t)line : 0;
}

static uint64_t scope_slot(const struct v8_heap *heap, uint64_t scope, int64_t index) {
    return v8_field(heap, scope, (index + 1) * V8_WORD);
}

/* A function's scope has its name after its variables. An anonymous one has the name that V8
 * inferred from what it was assigned to. Returns where it starts, or -1 if it is no function's. */
static int64_t read_scope(const struct v8_heap *heap, uint64_t scope, struct buffer *name) {
    int64_t locals = v8_integer(scope_slot(heap, scope, SCOPE_LOCAL_COUNT));
    int64_t at =
        heap->layout->scope_variables + locals + (locals < SCOPE_INLINE_NAMES ? locals : 1);
    uint64_t own = scope_slot(heap, scope, at);
    if (!v8_is_integer(own) && !v8_string_text(heap, own, name))
        return -1;
    if (!name->len)
        v8_string_text(heap, scope_slot(heap, scope, at + SCOPE_INFERRED_AFTER_NAME), name);
    bool starts_early = heap->layout->scope_variables > SCOPE_START;
    uint64_t start =
        scope_slot(heap, scope, starts_early ? SCOPE_START : at + SCOPE_START_AFTER_NAME);
    return v8_is_integer(start) ? v8_integer(start) : -1;
}

/* The code outside all functions is the first function of its script. */
static bool is_top_level(const struct v8_heap *heap, uint64_t shared) {
    return !(uint32_t)v8_field(heap, shared, heap->layout->shared_script + NUMBER_AFTER_SCRIPT);
}

bool v8_function_read(const struct v8_heap *heap, struct v8_sources *sources, uint64_t shared,
                      struct v8_trail *trail, struct v8_function *function) {
    const struct v8_layout *layout = heap->layout;
    if (v8_type(heap, shared) != layout->shared_type)
        return false;
    uint64_t scope = v8_follow(heap, shared, layout->shared_name, trail);
    uint64_t script = v8_follow(heap, shared, layout->shared_script, trail);
    /* In Node 20, a function that a debugger or coverage has touched has a DebugInfo in between. */
    function->script =
        read_script(heap, sources, script, trail)
            ?: read_script(heap, sources, v8_field(heap, script, DEBUG_INFO_SCRIPT), trail);
    if (!function->script || v8_type(heap, scope) != layout->scope_type)
        return false;
    AUTO(buffer_free) struct buffer name = {0};
    int64_t start = is_top_level(heap, shared) ? 0 : read_scope(heap, scope, &name);
    if (start < 0)
        return false;
    /* Node makes a function of all of a CommonJS module, and that begins at its first character. */
    function->name = name.len ? v8_sources_keep(sources, buffer_string(&name))
                     : start  ? "(anonymous)"
                              : "(top level)";
    remember_page(sources, shared);
    function->line = v8_script_line(function->script, start);
    return true;
}
