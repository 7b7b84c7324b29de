/* The instructions of an annotation: from the recording, or else from the matching binary. */
#include "analysis/annotate_parts.h"
#include "analysis/saved_code.h"
#include "profile/functions.h"
#include "symbols/code/embed_function.h"

#include <inttypes.h>

enum {
    PART_LIMIT = 256 /* a function that is inlined in more places shows the hottest */
};

static struct function_code *from_recording(const struct annotator *annotator, uint64_t offset) {
    const struct profile *profile = annotator->profile;
    vec_for_each (number, &annotator->modules) {
        struct function_code *code = saved_code(profile, *number, offset);
        if (code)
            return code;
    }
    return NULL;
}

static struct error *explain_no_code(const struct module_info *module, uint64_t origin,
                                     const struct module_symbols *symbols) {
    static const char by_line[] = "`scorch report --by line` needs no code";
    if (origin == ORIGIN_FOLDED)
        return error_hint(error_new("folded stacks have no addresses or lines"),
                          "the perf.data that they were made from, or scorch record");
    if ((origin == ORIGIN_PERF_SCRIPT || origin == ORIGIN_PPROF) && module->kind != MODULE_FILE)
        return error_hint(error_new("this profile brings only names and lines, and no code"),
                          by_line);
    if (module->kind == MODULE_SYNTHETIC || module->kind == MODULE_INTERPRETED)
        return error_hint(error_new("it has no machine code"), by_line);
    if (!module_kind_has_file(module->kind))
        return error_hint(error_new("its code was made at run time, and is in no file"), by_line);
    if (module_symbols_binary(symbols).size)
        return error_hint(error_new("%s does not tell where the function begins and ends, or it is "
                                    "larger than %d MB",
                                    module->path, CODE_SIZE_LIMIT >> 20),
                          "name the folder of its debug file with --symbols DIR");
    if (module->kind == MODULE_KERNEL)
        return error_hint(error_new("the kernel's code is not in the recording"),
                          "name the kernel's uncompressed image with --vmlinux FILE");
    return error_hint(error_new("the recording does not hold its code, and %s is gone or is no "
                                "longer the build that ran",
                                module->path),
                      "name a folder with that build: --symbols DIR\n%s", by_line);
}

struct function_code *annotator_read_binary(struct annotator *annotator, uint64_t offset) {
    const struct profile *profile = annotator->profile;
    const struct profile_module *module = &profile->modules.items[annotator->modules.items[0]];
    if (!annotator->cache->symbols.len)
        vec_resize(&annotator->cache->symbols, profile->modules.len);
    struct module_symbols **symbols = &annotator->cache->symbols.items[annotator->modules.items[0]];
    if (!*symbols)
        *symbols = module_symbols_open(module->recorded, &annotator->options->search, NULL);
    struct function_code *code = NULL;
    struct code_range range;
    if (function_code_locate(*symbols, module->recorded, offset, &range))
        code = function_code_read(*symbols, profile->inputs.items[module->input].recording,
                                  module->recorded, range);
    if (!code && !annotator->annotation->no_code)
        annotator->annotation->no_code =
            explain_no_code(&module->recorded->info,
                            profile->inputs.items[module->input].recording->run.origin, *symbols);
    return code;
}

static bool add_code_from_here(struct annotator *annotator, uint64_t offset,
                               struct annotated_part *part) {
    part->code = from_recording(annotator, offset);
    part->embedded = part->code != NULL;
    if (!part->code && !(part->code = annotator_read_binary(annotator, offset)))
        return false;
    disassemble(arch_by_name(interned(&part->code->names->strings, part->code->arch)),
                &part->code->machine, annotator->options->syntax, &part->disassembly);
    return true;
}

void annotate_cache_free(struct annotate_cache *cache) {
    annotate_cache_free_sites(cache);
    vec_for_each (symbols, &cache->symbols)
        if (*symbols)
            module_symbols_close(*symbols);
    vec_free(&cache->symbols);
}

struct error *annotation_make(const struct selection *selection, uint32_t function,
                              const struct annotate_options *options,
                              struct annotation *annotation) {
    static const struct annotate_supply this_machine = {add_code_from_here, annotator_add_sources};
    AUTO(annotate_cache_free) struct annotate_cache own_cache = {0};
    struct annotate_options with_cache = *options;
    with_cache.cache = options->cache ?: &own_cache;
    return annotation_make_from(&this_machine, selection, function, &with_cache, annotation);
}

/* The innermost line of a chain, or NO_LINE if the annotated function is not in it. */
static uint32_t line_of(struct annotator *annotator, const struct annotated_part *part,
                        const struct named_offset *chain) {
    const struct names *names = part->code->names;
    if (!chain)
        return NO_LINE;
    uint32_t line = NO_LINE, first = annotator->selection->inlines ? 0 : chain->place_count - 1;
    for (uint32_t level = chain->place_count; level-- > first;) {
        const struct place *place = &names->places.items[chain->first_place + level];
        const struct named_function *function = &names->functions.items[place->function];
        const char *name = interned(&names->strings, function->name);
        if (line != NO_LINE || !part->inlined ||
            profile_function_is(annotator->profile, annotator->function, names, function))
            line = annotator_line(annotator, line,
                                  (struct spelled_place){
                                      .function = name,
                                      .declared_file = interned(&names->strings, function->file),
                                      .declared_line = function->line,
                                      .file = interned(&names->strings, place->file),
                                      .line = place->line,
                                  });
    }
    return line;
}

/* A callee without a name is called what the report calls it. */
static const char *target_name(struct annotation *annotation, const struct function_code *code,
                               const struct instruction *instruction) {
    if (instruction->reference == REFERENCE_NONE)
        return "";
    const char *label = function_code_label(code, instruction->target);
    if (*label || instruction->reference != REFERENCE_CODE || instruction->flow != FLOW_CALL)
        return label;
    AUTO_FREE char *name = string_format("%s+0x%" PRIx64, annotation->module, instruction->target);
    return interned(&annotation->strings, intern(&annotation->strings, name));
}

static void add_instructions(struct annotator *annotator, struct annotated_part *part) {
    struct annotation *annotation = annotator->annotation;
    const struct function_code *code = part->code;
    part->first = annotation->instructions.len;
    part->count = part->disassembly.instructions.len;
    const struct named_offset *last_chain = NULL;
    uint32_t line = NO_LINE;
    vec_for_each (instruction, &part->disassembly.instructions) {
        uint64_t offset = code->offset + (instruction->address - code->machine.address);
        const struct named_offset *chain = function_code_chain(code, offset);
        if (chain != last_chain)
            line = line_of(annotator, part, last_chain = chain);
        vec_push(&annotation->instructions,
                 (struct annotated_instruction){
                     .code = *instruction,
                     .target_name = target_name(annotation, code, instruction),
                     .line = line,
                     .own = line != NO_LINE || !part->inlined,
                 });
    }
}

static struct annotated_part *find_part(struct annotator *annotator,
                                        const struct annotated_site *site) {
    const struct profile *profile = annotator->profile;
    const struct profile_frame *frame = &profile->frames.items[site->frame];
    struct annotation *annotation = annotator->annotation;
    vec_for_each (part, &annotation->parts)
        if (frame->offset - part->code->offset < part->code->machine.bytes.size)
            return part;
    if (annotation->parts.len == PART_LIMIT) {
        if (!annotator->annotation->no_code)
            annotator->annotation->no_code =
                error_new("it is inlined into more than %d functions", PART_LIMIT);
        return NULL;
    }
    uint32_t holder = profile_place(profile, frame, frame->place_count - 1)->function;
    struct annotated_part part = {
        .name = profile_string(profile, profile->functions.items[holder].name),
        .inlined = site->level < frame->place_count - 1,
    };
    if (!annotator->supply->add_code(annotator, frame->offset, &part))
        return NULL;
    add_instructions(annotator, &part);
    vec_push(&annotation->parts, part);
    return vec_last(&annotation->parts);
}

void annotator_add_code(struct annotator *annotator) {
    vec_for_each (site, &annotator->sites) {
        const struct annotated_part *part = find_part(annotator, site);
        if (!part)
            continue;
        uint64_t offset = annotator->profile->frames.items[site->frame].offset;
        uint64_t address = part->code->machine.address + (offset - part->code->offset);
        site->instruction =
            part->first + vec_upper_bound(&part->disassembly.instructions, address, address) - 1;
        struct annotated_instruction *instruction =
            &annotator->annotation->instructions.items[site->instruction];
        instruction->line = site->line;
        instruction->own = true;
    }
}
