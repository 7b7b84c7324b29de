#include "symbols/source/request.h"

#include "symbols/source/check.h"

static uint32_t request_number(struct source_requests *requests, const char *path) {
    uint32_t number = intern(&requests->paths, path);
    if (number == requests->files.len)
        vec_push(&requests->files,
                 (struct source_request){.path = interned(&requests->paths, number)});
    return number;
}

static int by_function_file_line(const void *a, const void *b) {
    const struct place *left = a, *right = b;
    if (left->function != right->function)
        return COMPARE(left->function, right->function);
    if (left->file != right->file)
        return COMPARE(left->file, right->file);
    return COMPARE(left->line, right->line);
}

/* Notes the function as a witness for the file that `first`, its lowest line there, lies in. */
static void add_declaration(struct source_requests *requests, const struct names *names,
                            const struct place *first, uint32_t number) {
    const struct named_function *function = &names->functions.items[first->function];
    if (function->file && function->file != first->file) {
        uint32_t includer = request_number(requests, interned(&names->strings, function->file));
        requests->files.items[number].includer = 1 + includer;
        return;
    }
    const char *name = arena_string(&requests->arena, interned(&names->strings, function->name));
    uint32_t line = function->file && function->line ? function->line : first->line;
    vec_push(&requests->files.items[number].declarations, (struct declaration){name, line});
}

/* `places` are those of one function in one file, ascending. */
static size_t add_lines(struct source_request *request, const struct place *places, size_t count) {
    size_t before = request->lines.len;
    uint64_t next = 1;
    for (size_t i = 0; i < count; i++) {
        uint64_t line = places[i].line;
        if (!i || line != places[i - 1].line)
            vec_push(&request->code_lines, places[i].line);
        if (line > next + (i ? SOURCE_GAP : SOURCE_CONTEXT))
            next = line - SOURCE_CONTEXT;
        for (; next <= line + SOURCE_CONTEXT && next <= UINT32_MAX; next++)
            vec_push(&request->lines, (uint32_t)next);
    }
    if (places[count - 1].line > request->last_line)
        request->last_line = places[count - 1].line;
    return request->lines.len - before;
}

size_t source_requests_add(struct source_requests *requests, const struct function_code *code) {
    const struct names *names = code->names;
    AUTO_VEC VEC(struct place) places = {0};
    vec_for_each (place, &names->places)
        if (place->file && place->line)
            vec_push(&places, *place);
    for (uint32_t i = 0; i < names->functions.len; i++) {
        const struct named_function *function = &names->functions.items[i];
        if (function->file && function->line)
            vec_push(&places, (struct place){i, function->file, function->line});
    }
    vec_sort(&places, by_function_file_line);

    size_t wanted = 0;
    for (size_t start = 0, end = 0; start < places.len; start = end) {
        const struct place *first = &places.items[start];
        while (end < places.len && places.items[end].function == first->function &&
               places.items[end].file == first->file)
            end++;
        uint32_t number = request_number(requests, interned(&names->strings, first->file));
        /* What a JIT calls the function of a script need not be what the script does. */
        const char *path = requests->files.items[number].path;
        if (code->is_generated && !source_has_source_name(path))
            requests->files.items[number].is_script = true;
        else
            add_declaration(requests, names, first, number);
        requests->files.items[number].is_confirmed |= code->is_from_disk;
        wanted += add_lines(&requests->files.items[number], first, end - start);
    }
    vec_for_each (checksum, &code->checksums) {
        uint32_t number = request_number(requests, interned(&names->strings, checksum->file));
        requests->files.items[number].has_checksum = true;
        memcpy(requests->files.items[number].md5, checksum->md5, CHECKSUM_SIZE);
    }
    requests->built = code->built;
    requests->owner = code->owner;
    return wanted;
}

/* Names such as <module>, <init>, lambda$run$0 and (anonymous) are a runtime's, not the source's.
 */
static bool is_spelled_in_source(const char *name) {
    const char *dot = strrchr(name, '.');
    return !strpbrk(dot ? dot : name, "<$([");
}

size_t source_requests_add_script(struct source_requests *requests,
                                  const struct script_function *function, bool is_confirmed) {
    AUTO_VEC VEC(struct place) places = {0};
    vec_for_each (line, &function->lines)
        if (*line)
            vec_push(&places, (struct place){.line = *line});
    if (function->declared_line)
        vec_push(&places, (struct place){.line = function->declared_line});
    if (!places.len || !*function->path)
        return 0;
    vec_sort(&places, by_function_file_line);
    uint32_t number = request_number(requests, function->path);
    struct source_request *request = &requests->files.items[number];
    request->is_script = true;
    request->is_confirmed |= is_confirmed;
    if (is_spelled_in_source(function->name))
        vec_push(&request->declarations,
                 (struct declaration){.name = arena_string(&requests->arena, function->name),
                                      .line = function->declared_line ?: places.items->line});
    size_t wanted = add_lines(request, places.items, places.len);
    /* Where the function ends is read from its text. */
    uint64_t last = vec_last(&places)->line;
    for (uint64_t line = last + 1; line <= last + SOURCE_GAP && line <= UINT32_MAX; line++)
        vec_push(&request->lines, (uint32_t)line);
    return wanted + SOURCE_GAP;
}

static int ascending(const void *a, const void *b) {
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void source_requests_finish(struct source_requests *requests) {
    vec_for_each (request, &requests->files) {
        vec_sort(&request->lines, ascending);
        size_t kept = 0;
        vec_for_each (line, &request->lines)
            if (!kept || *line != request->lines.items[kept - 1])
                request->lines.items[kept++] = *line;
        request->lines.len = kept;
    }
}

void source_requests_free(struct source_requests *requests) {
    vec_for_each (request, &requests->files) {
        vec_free(&request->lines);
        vec_free(&request->code_lines);
        vec_free(&request->declarations);
    }
    vec_free(&requests->files);
    interner_free(&requests->paths);
    arena_free(&requests->arena);
}
