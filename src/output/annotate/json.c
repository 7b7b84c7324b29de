#include "output/annotate/annotate.h"

#include "analysis/loops/words.h"
#include "output/views/run_facts.h"

#include <inttypes.h>

static void add_amounts(struct json *json, const struct annotation *annotation, struct amount self,
                        struct amount total) {
    json_uint(json, "samples", self.samples);
    json_real(json, "share", amount_share(self, annotation->total));
    json_uint(json, "total_samples", total.samples);
    json_real(json, "total_share", amount_share(total, annotation->total));
    json_uint(json, "weight", self.weight);
    json_uint(json, "total_weight", total.weight);
}

static void add_line_index(struct json *json, const char *key, uint32_t line) {
    json_known(json, key, line, line != NO_LINE);
}

static void add_files(struct json *json, const struct annotation *annotation) {
    static const char *const states[] = {
        [SOURCE_PLAUSIBLE] = "unverified",
        [SOURCE_VERIFIED] = "verified",
        [SOURCE_NEWER] = "newer",
        [SOURCE_DIFFERENT] = "different",
    };
    json_array(json, "files");
    vec_for_each (file, &annotation->files) {
        if (!*file->path)
            continue;
        json_object(json, NULL);
        json_string(json, "path", file->path);
        json_string(json, "state", file->source ? states[file->source->state] : "missing");
        json_bool(json, "embedded", file->embedded);
        json_uint(json, "tab_columns", file->tab_columns);
        json_end_object(json);
    }
    json_end_array(json);
}

static void add_lines(struct json *json, const struct annotation *annotation) {
    json_array(json, "lines");
    vec_for_each (line, &annotation->lines) {
        json_object(json, NULL);
        json_string(json, "file", annotation->files.items[line->file].path);
        json_uint(json, "line", line->number);
        json_string(json, "text", line->text ? line->text : "");
        add_amounts(json, annotation, line->self, line->total);
        json_string(json, "function", line->function);
        add_line_index(json, "inlined_at", line->caller);
        json_bool(json, "has_code", line->has_code);
        json_end_object(json);
    }
    json_end_array(json);
}

static void add_loops(struct json *json, const struct annotation *annotation) {
    json_array(json, "loops");
    vec_for_each (loop, &annotation->loops) {
        AUTO_FREE char *form = loop_form_text(loop->code, annotation->offered_vector_bits);
        AUTO_FREE char *obstacles = loop_obstacles_text(loop->code);
        json_object(json, NULL);
        json_string(json, "function", loop->code->function);
        json_string(json, "file", loop->code->file);
        json_uint(json, "line", loop->code->line);
        json_uint(json, "last_line", loop->code->last_line);
        json_uint(json, "address", loop->code->address);
        json_known(json, "parent", loop->parent - 1, loop->parent);
        add_amounts(json, annotation, loop->self, loop->total);
        json_string(json, "form", form);
        json_string(json, "in_the_way", obstacles);
        json_end_object(json);
    }
    json_end_array(json);
}

static char *text_of(const struct annotated_instruction *instruction) {
    const struct instruction *code = &instruction->code;
    struct buffer text = {0};
    buffer_add_text(&text, code->mnemonic);
    if (*code->operands || code->reference == REFERENCE_CODE)
        buffer_printf(&text, " %s", code->operands);
    if (code->reference == REFERENCE_CODE)
        buffer_printf(&text, "0x%" PRIx64, code->target);
    if (*instruction->target_name)
        buffer_printf(&text, " <%s>", instruction->target_name);
    return buffer_take_string(&text);
}

static void add_instruction(struct json *json, const struct annotation *annotation,
                            const struct annotated_part *part,
                            const struct annotated_instruction *instruction) {
    static const char *const flows[] = {
        [FLOW_NEXT] = "next", [FLOW_BRANCH] = "branch", [FLOW_JUMP] = "jump",
        [FLOW_CALL] = "call", [FLOW_RETURN] = "return", [FLOW_DATA] = "data",
    };
    AUTO_FREE char *text = text_of(instruction);
    json_object(json, NULL);
    json_uint(json, "address", instruction->code.address);
    json_uint(json, "size", instruction->code.size);
    json_string(json, "text", text);
    add_amounts(json, annotation, instruction->self, instruction->total);
    json_string(json, "flow", flows[instruction->code.flow]);
    if (instruction->code.reference != REFERENCE_NONE)
        json_uint(json, "target", instruction->code.target);
    if (*instruction->target_name)
        json_string(json, "target_name", instruction->target_name);
    add_line_index(json, "line_index", instruction->line);
    json_known(json, "loop_index", instruction->loop - 1, instruction->loop);
    json_uint(json, "part", (uint64_t)(part - annotation->parts.items));
    json_end_object(json);
}

void annotation_json(struct json *json, const struct annotation *annotation) {
    json_string(json, "name", annotation->name);
    json_string(json, "module", annotation->module);
    json_string(json, "event", annotation->event);
    json_uint(json, "profile_samples", annotation->all.samples);
    json_uint(json, "self_samples", annotation->self.samples);
    json_uint(json, "total_samples", annotation->total.samples);
    json_uint(json, "self_weight", annotation->self.weight);
    json_uint(json, "total_weight", annotation->total.weight);
    json_caveats(json, &annotation->caveats);
    add_files(json, annotation);
    add_lines(json, annotation);
    add_loops(json, annotation);
    json_array(json, "parts");
    vec_for_each (part, &annotation->parts) {
        json_object(json, NULL);
        json_string(json, "name", part->name);
        json_uint(json, "address", part->code->machine.address);
        json_uint(json, "size", part->code->machine.bytes.size);
        json_bool(json, "inlined", part->inlined);
        json_bool(json, "embedded", part->embedded);
        json_end_object(json);
    }
    json_end_array(json);
    json_array(json, "instructions");
    vec_for_each (part, &annotation->parts)
        for (size_t i = part->first; i < part->first + part->count; i++)
            if (annotation->instructions.items[i].own)
                add_instruction(json, annotation, part, &annotation->instructions.items[i]);
    json_end_array(json);
}
