#include "symbols/code/embed.h"

#include "base/file_rights.h"
#include "recording/embedded.h"
#include "symbols/code/embed_choice.h"
#include "symbols/code/embed_function.h"
#include "symbols/source/cache.h"
#include "symbols/source/file.h"

/* Bytes are counted before compression, which leaves about a third of them. */
enum {
    BUDGET_LEAST = 64 << 10,
    BUDGET_PER_SAMPLE = 40,
    BUDGET_MOST = 8 << 20,
    BYTES_PER_CODE_BYTE = 3, /* with its lines and names, as an estimate */
    BYTES_PER_LINE = 36,
    TOP_FUNCTIONS = 5, /* are embedded whatever they cost, */
    TOP_ONE_IN = 50,   /* if they have this part of the samples as their own */
};

struct embedding {
    struct recording *recording;
    const struct resolve_options *options;
    struct source_requests *requests; /* by module */
    uint64_t budget, spent;
    struct buffer encoded;
    bool cache_grew;
};

/* Stores what was last encoded, in place of `old` unless that is NULL. */
static void attach(struct embedding *embedding, enum record_kind kind, struct attachment *old) {
    struct recording *recording = embedding->recording;
    struct span bytes = buffer_span(&embedding->encoded);
    bytes.data = (const uint8_t *)arena_copy(&recording->arena, bytes.data, bytes.size);
    if (old)
        old->bytes = bytes;
    else
        vec_push(&recording->attachments, (struct attachment){kind, bytes});
}

/* The code that the recording holds for `offset` after this, or NULL. */
static struct function_code *embed_code(struct embedding *embedding, struct module_symbols *symbols,
                                        const struct recorded_module *module, uint64_t offset,
                                        bool is_top) {
    struct attachment *old = embedded_code(embedding->recording, module->id, offset);
    struct function_code *held = old ? function_code_decode(old->bytes) : NULL, *code = NULL;
    struct code_range range;
    if (symbols && function_code_locate(symbols, module, offset, &range) &&
        (held || is_top ||
         embedding->spent + (range.end - range.start) * BYTES_PER_CODE_BYTE <= embedding->budget))
        code = function_code_read(symbols, embedding->recording, module, range);
    if (held && (!code || code->names->level < held->names->level)) {
        function_code_free(code);
        embedding->spent += old->bytes.size;
        /* No binary bears out what the recording claims, unless we have just made that. */
        held->is_from_disk = held->is_generated && embedding->options->is_just_recorded;
        held->owner = held->is_from_disk ? held->owner : OWNER_UNKNOWN;
        return held;
    }
    if (code) {
        embedding->encoded.len = 0;
        function_code_encode(code, &embedding->encoded);
        embedding->spent += embedding->encoded.len;
        if (!held || code->names->level > held->names->level)
            attach(embedding, RECORD_CODE, old);
    }
    function_code_free(held);
    return code;
}

static void embed_function(struct embedding *embedding, struct module_symbols *symbols,
                           const struct hot_function *function, bool is_top) {
    const struct recorded_module *module = &embedding->recording->modules.items[function->module];
    AUTO_VEC code_range_vec done = {0};
    vec_for_each (offset, &function->offsets) {
        bool is_done = false;
        vec_for_each (range, &done)
            is_done |= code_range_holds(*range, *offset);
        if (is_done)
            continue;
        struct function_code *code = embed_code(embedding, symbols, module, *offset, is_top);
        if (!code && !done.len)
            return;
        if (!code)
            continue;
        vec_push(&done, (struct code_range){code->offset, code->offset + code->machine.bytes.size});
        size_t lines = source_requests_add(&embedding->requests[function->module], code);
        if (embedding->options->sources == SOURCES_IN_RECORDING)
            embedding->spent += BYTES_PER_LINE * lines;
        function_code_free(code);
    }
}

/* It has no code to embed, so only its source is asked for. */
static void request_script(struct embedding *embedding, const struct hot_function *hot) {
    const struct recording *recording = embedding->recording;
    const struct recorded_module *module = &recording->modules.items[hot->module];
    const struct names *names = module->names;
    const struct named_function *named = &names->functions.items[hot->function];
    struct script_function function = {.name = interned(&names->strings, named->name),
                                       .path = interned(&names->strings, named->file),
                                       .declared_line = named->line};
    vec_for_each (offset, &hot->offsets)
        vec_push(&function.lines,
                 names->places.items[names_find(names, *offset)->first_place].line);
    struct source_requests *requests = &embedding->requests[hot->module];
    source_requests_add_script(requests, &function, embedding->options->is_just_recorded);
    vec_free(&function.lines);
    requests->built = recording->run.started_unix_ns;
    /* The program chose the paths, and only one that was launched is known to be the user's. */
    requests->owner = recording->run.target_kind == TARGET_COMMAND ? module->namer : OWNER_UNKNOWN;
}

static int by_number(const void *a, const void *b) {
    const struct source_line *left = a, *right = b;
    return COMPARE(left->number, right->number);
}

/* Adds the lines that only `other`, the same file, has. They stay in its arena. */
static void add_missing_lines(struct source *source, const struct source *other) {
    AUTO_VEC VEC(struct source_line) missing = {0};
    vec_for_each (line, &other->lines)
        if (!source_line_text(source, line->number))
            vec_push(&missing, *line);
    vec_for_each (line, &missing)
        vec_push(&source->lines, *line);
    vec_sort(&source->lines, by_number);
}

/* Whether `found`, another version of the file, is to take the place of `held`. */
static bool supersedes(const struct source *found, const struct source *held) {
    return held->state >= SOURCE_NEWER && found->state < SOURCE_NEWER &&
           (found->lines.len || !held->lines.len);
}

static void embed_source(struct embedding *embedding, const struct recorded_module *module,
                         const struct source_requests *requests,
                         const struct source_request *request) {
    struct attachment *old = embedded_source(embedding->recording, module->id, request->path);
    struct source *held = old ? source_decode(old->bytes) : NULL;
    struct source_search search = {
        .options = embedding->options,
        .binary = module->info.path,
        .recorded = held,
        .is_for_others = true,
        .cache_grew = &embedding->cache_grew,
    };
    enum source_problem problem;
    struct source *found = source_read(requests, request, &search, &problem);
    if (found && embedding->options->sources != SOURCES_IN_RECORDING)
        found->lines.len = 0;
    bool is_same = found && held && held->hash == found->hash;
    if (is_same)
        add_missing_lines(found, held);
    if (is_same && held->has_key) {
        found->has_key = true;
        memcpy(found->key, held->key, sizeof found->key);
    }
    if (found && (!held || is_same || supersedes(found, held))) {
        found->module = module->id;
        embedding->encoded.len = 0;
        source_encode(found, &embedding->encoded);
        attach(embedding, RECORD_SOURCE, old);
    }
    source_free(found);
    source_free(held);
}

static void embed_sources(struct embedding *embedding, size_t module) {
    AUTO(source_requests_free) struct source_requests requests = embedding->requests[module];
    if (embedding->options->sources == SOURCES_NOWHERE)
        return;
    source_requests_finish(&requests);
    vec_for_each (request, &requests.files)
        embed_source(embedding, &embedding->recording->modules.items[module], &requests, request);
}

void embed_hot_code(struct recording *recording, struct module_symbols *const *by_module,
                    const struct resolve_options *options) {
    if (!options->embed_code)
        return;
    AUTO_FREE struct source_requests *requests =
        memory_new(recording->modules.len, sizeof *requests);
    uint64_t budget = BUDGET_LEAST + (uint64_t)recording->samples.len * BUDGET_PER_SAMPLE;
    struct embedding embedding = {
        .recording = recording,
        .options = options,
        .requests = requests,
        .budget = budget < BUDGET_MOST ? budget : BUDGET_MOST,
    };
    AUTO(hot_functions_free) hot_function_vec functions = hot_functions_find(recording);
    size_t top = 0;
    vec_for_each (function, &functions) {
        enum module_kind kind = recording->modules.items[function->module].info.kind;
        bool is_top = top < TOP_FUNCTIONS && function->self * TOP_ONE_IN >= recording->samples.len;
        top += is_top && kind == MODULE_FILE;
        if (kind == MODULE_INTERPRETED)
            request_script(&embedding, function);
        else
            embed_function(&embedding, by_module[function->module], function, is_top);
    }
    for (size_t module = 0; module < recording->modules.len; module++)
        embed_sources(&embedding, module);
    if (embedding.cache_grew)
        source_cache_trim();
    buffer_free(&embedding.encoded);
}
