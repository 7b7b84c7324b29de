/* The lines of an annotation: a tree, in which inlined functions hang from the lines that call. */
#include "analysis/annotate_parts.h"
#include "symbols/source/request.h"

static uint32_t file_number(struct annotator *annotator, const char *path) {
    struct annotation *annotation = annotator->annotation;
    uint32_t string = intern(&annotation->strings, path);
    bool added = false;
    struct map_entry *entry = map_insert(&annotator->file_numbers, string, &added);
    if (added) {
        entry->value = annotation->files.len;
        vec_push(&annotation->files,
                 (struct annotated_file){.path = interned(&annotation->strings, string)});
    }
    return (uint32_t)entry->value;
}

static uint32_t scope_number(struct annotator *annotator, uint32_t caller,
                             const struct spelled_place *place) {
    struct annotation *annotation = annotator->annotation;
    uint32_t name = intern(&annotation->strings, place->function);
    bool added = false;
    struct map_entry *entry = map_insert(
        &annotator->scope_numbers, caller == NO_LINE ? 0 : map_pair(caller + 1, name), &added);
    if (added) {
        entry->value = annotator->scopes.len;
        vec_push(&annotator->scopes,
                 (struct line_scope){
                     .function = interned(&annotation->strings, name),
                     .caller = caller,
                     .depth = caller == NO_LINE ? 0 : annotation->lines.items[caller].depth + 1,
                     .file = file_number(annotator, place->declared_file),
                     .line = place->declared_line,
                 });
    }
    return (uint32_t)entry->value;
}

uint32_t annotator_line(struct annotator *annotator, uint32_t caller, struct spelled_place place) {
    struct annotation *annotation = annotator->annotation;
    uint32_t number = scope_number(annotator, caller, &place);
    struct line_scope *scope = &annotator->scopes.items[number];
    uint32_t file = place.line && *place.file ? file_number(annotator, place.file) : scope->file;
    uint32_t line = *place.file ? place.line : 0;
    /* Two look-ups make one key of three numbers. The top bit tells the first kind of key. */
    struct map_entry *entry =
        map_insert(&annotator->line_numbers, map_pair(number | 1U << 31, file), NULL);
    if (!entry->value)
        entry->value = annotator->line_numbers.len;
    bool added = false;
    entry = map_insert(&annotator->line_numbers, map_pair((uint32_t)entry->value, line), &added);
    if (added) {
        entry->value = annotation->lines.len;
        vec_push(&scope->lines, (uint32_t)annotation->lines.len);
        vec_push(&annotation->lines, (struct annotated_line){
                                         .function = scope->function,
                                         .file = file,
                                         .number = line,
                                         .caller = caller,
                                         .depth = scope->depth,
                                         .has_code = true,
                                     });
    }
    return (uint32_t)entry->value;
}

struct arrangement {
    const struct annotator *annotator;
    __typeof__(((struct annotation *)0)->lines) lines;
    uint32_t *moved_to;    /* by old line */
    u32_vec *inlined_here; /* by old line: scopes */
};

static const char *text_of(const struct annotation *annotation, uint32_t file, uint64_t number) {
    const struct source *source = annotation->files.items[file].source;
    return source && number <= UINT32_MAX ? source_line_text(source, (uint32_t)number) : NULL;
}

/* Adds those lines from `from` to before `to` whose text is known. */
static void add_context(struct arrangement *arrangement, struct annotated_line like, uint64_t from,
                        uint64_t to) {
    like.has_code = false;
    like.self = like.total = (struct amount){0};
    for (uint64_t number = from; number < to; number++) {
        if (number == from + SOURCE_CONTEXT && to - from > SOURCE_GAP)
            number = to - SOURCE_CONTEXT;
        like.number = (uint32_t)number;
        like.text = text_of(arrangement->annotator->annotation, like.file, number);
        if (like.text)
            vec_push(&arrangement->lines, like);
    }
}

/* One past the braces that close the function after its last line with code. */
static uint64_t end_of_function(const struct annotation *annotation, const struct line_scope *scope,
                                const struct annotated_line *last) {
    const char *declaration = text_of(annotation, scope->file, scope->line);
    size_t outermost = declaration ? strspn(declaration, " \t") : 0;
    uint64_t end = (uint64_t)last->number + 1;
    for (const char *text = last->text; text && strspn(text, " \t") > outermost; end++) {
        text = text_of(annotation, last->file, end);
        if (!text || text[strspn(text, " \t")] != '}' || strspn(text, " \t") < outermost)
            break;
    }
    return end;
}

struct line_order {
    uint64_t group; /* the declaring file, then the others, then no line */
    uint32_t number, line;
};

static int in_reading_order(const void *a, const void *b) {
    const struct line_order *left = a, *right = b;
    int order = COMPARE(left->group, right->group);
    return order ? order : COMPARE(left->number, right->number);
}

/* Recurses at most INLINE_DEPTH_LIMIT deep. */
static void arrange_scope(struct arrangement *arrangement, const struct line_scope *scope) {
    const struct annotation *annotation = arrangement->annotator->annotation;
    AUTO_VEC VEC(struct line_order) order = {0};
    bool is_sampled = false;
    vec_for_each (old, &scope->lines) {
        const struct annotated_line *line = &annotation->lines.items[*old];
        uint64_t group = !line->number               ? UINT64_MAX
                         : line->file == scope->file ? 0
                                                     : line->file + 1;
        vec_push(&order, (struct line_order){group, line->number, *old});
        is_sampled |= line->total.samples > 0;
    }
    vec_sort(&order, in_reading_order);
    vec_for_each (at, &order) {
        struct annotated_line line = annotation->lines.items[at->line];
        line.caller = scope->caller == NO_LINE ? NO_LINE : arrangement->moved_to[scope->caller];
        line.text = text_of(annotation, line.file, line.number);
        if (is_sampled && at > order.items && at[-1].group == at->group)
            add_context(arrangement, line, (uint64_t)at[-1].number + 1, line.number);
        else if (is_sampled && !at->group && scope->line)
            add_context(arrangement, line, scope->line, line.number);
        arrangement->moved_to[at->line] = (uint32_t)arrangement->lines.len;
        vec_push(&arrangement->lines, line);
        vec_for_each (inlined, &arrangement->inlined_here[at->line])
            arrange_scope(arrangement, &arrangement->annotator->scopes.items[*inlined]);
        if (is_sampled && !at->group && (at == vec_last(&order) || at[1].group))
            add_context(arrangement, line, (uint64_t)line.number + 1,
                        end_of_function(annotation, scope, &line));
    }
}

void annotator_arrange_lines(struct annotator *annotator) {
    struct annotation *annotation = annotator->annotation;
    size_t count = annotation->lines.len;
    AUTO_FREE uint32_t *moved_to = memory_new(count, sizeof *moved_to);
    AUTO_FREE u32_vec *inlined_here = memory_new(count, sizeof *inlined_here);
    for (uint32_t i = 1; i < annotator->scopes.len; i++)
        vec_push(&inlined_here[annotator->scopes.items[i].caller], i);
    struct arrangement arrangement = {
        .annotator = annotator, .moved_to = moved_to, .inlined_here = inlined_here};
    arrange_scope(&arrangement, &annotator->scopes.items[0]);
    for (size_t i = 0; i < count; i++)
        vec_free(&inlined_here[i]);

    bool has_lines = false;
    vec_for_each (line, &arrangement.lines)
        has_lines |= line->number > 0;
    if (!has_lines)
        vec_free(&arrangement.lines);
    vec_for_each (instruction, &annotation->instructions)
        if (instruction->line != NO_LINE)
            instruction->line = has_lines ? moved_to[instruction->line] : NO_LINE;
    vec_free(&annotation->lines);
    annotation->lines = arrangement.lines;
}
