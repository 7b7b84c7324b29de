#include "symbols/loops/find.h"

#include "base/dict.h"
#include "base/text.h"
#include "symbols/loops/judge.h"

#include <sys/param.h>

/* The code after a call of one of these is not its sequel, and may well jump backwards. Go's
 * morestack does return, but only for the function to start again. */
static const char never_return[] =
    "abort abort@plt exit exit@plt _exit _exit@plt __assert_fail* __stack_chk_fail* __chk_fail* "
    "__cxa_throw* __cxa_rethrow* __cxa_bad_* _Unwind_Resume* longjmp* __longjmp_chk* "
    "std::__throw_* std::terminate* __clang_call_terminate core::panicking::* "
    "core::slice::index::slice_* core::result::unwrap_failed core::option::unwrap_failed "
    "core::option::expect_failed alloc::alloc::handle_alloc_error alloc::raw_vec::handle_error "
    "alloc::raw_vec::capacity_overflow runtime.panic* runtime.gopanic runtime.throw "
    "runtime.morestack* _gfortran_stop_* _gfortran_error_stop_* _gfortran_runtime_error* "
    "_gfortran_os_error*";

static void cut_after_last_calls(struct function_flow *function) {
    vec_for_each (step, &function->flow.steps)
        if (step->is_call && step->destination &&
            text_is_listed(function_code_label(function->code, step->destination), never_return))
            step->falls_through = false;
}

/* By step: whether its loop can be entered there. By loop: at how many steps. */
static void count_entries(const struct function_flow *function, bool *is_entry, uint32_t *entries) {
    for (uint32_t from = 0; from < function->flow.steps.len; from++) {
        const struct flow_step *step = &function->flow.steps.items[from];
        const uint32_t ways[] = {step->target, step->falls_through ? from + 1 : NO_STEP};
        for (size_t i = 0; i < ARRAY_LEN(ways); i++) {
            uint32_t loop = ways[i] == NO_STEP ? 0 : function->nesting.innermost[ways[i]];
            if (loop && !is_entry[ways[i]] && !nesting_holds(&function->nesting, loop - 1, from)) {
                is_entry[ways[i]] = true;
                entries[loop - 1]++;
            }
        }
    }
}

/* Any other call that never returns is known by the loop that it seems to close: what lies after it
 * is a side path that rejoins the code before it, so that loop has two entries. */
static bool cut_false_loops(struct function_flow *function) {
    struct flow_step *steps = function->flow.steps.items;
    AUTO_FREE bool *is_entry = memory_new(function->flow.steps.len, sizeof *is_entry);
    AUTO_FREE uint32_t *entries = memory_new(function->nesting.loops.len, sizeof *entries);
    count_entries(function, is_entry, entries);
    bool has_cut = false;
    for (uint32_t i = 0; i < function->flow.steps.len; i++) {
        if (!steps[i].is_call || !steps[i].falls_through)
            continue;
        uint32_t next = i + 1;
        while (steps[next].is_padding && steps[next].falls_through && !is_entry[next])
            next++;
        uint32_t loop = function->nesting.innermost[next];
        if (is_entry[next] && entries[loop - 1] > 1 &&
            nesting_holds(&function->nesting, loop - 1, i)) {
            steps[i].falls_through = false;
            has_cut = true;
        }
    }
    return has_cut;
}

static uint64_t offset_of(const struct function_flow *function, uint32_t step) {
    const struct function_code *code = function->code;
    return code->offset + (function->flow.steps.items[step].address - code->machine.address);
}

/* The inline chain of an instruction, from the outermost function in. */
struct chain {
    const struct place *outermost;
    uint32_t length;
};

static struct chain chain_of(const struct function_flow *function, uint32_t step) {
    const struct named_offset *named =
        function_code_chain(function->code, offset_of(function, step));
    if (!named)
        return (struct chain){0};
    const struct place *innermost = &function->code->names->places.items[named->first_place];
    return (struct chain){innermost + named->place_count - 1, named->place_count};
}

static const struct place *place_at(struct chain chain, uint32_t depth) {
    return chain.outermost - depth;
}

/* How many of their outermost places are in one and the same call of a function. */
static uint32_t shared_calls(struct chain one, struct chain other) {
    uint32_t depth = 0;
    while (depth < MIN(one.length, other.length) &&
           place_at(one, depth)->function == place_at(other, depth)->function &&
           (!depth || place_at(one, depth - 1)->line == place_at(other, depth - 1)->line))
        depth++;
    return depth;
}

/* A loop's test may be inlined from an iterator. The loop itself is written in the innermost call
 * that holds nearly all of it: not quite all, since compilers move instructions about. */
static struct chain cut_to_loop(const struct function_flow *function, const u32_vec *steps,
                                struct chain test, bool (*is_library)(const char *path)) {
    AUTO_FREE size_t *sharing = memory_new(test.length + 1, sizeof *sharing);
    size_t with_lines = 0;
    vec_for_each (step, steps) {
        struct chain chain = chain_of(function, *step);
        if (chain.length && place_at(chain, chain.length - 1)->line) {
            sharing[shared_calls(test, chain)]++;
            with_lines++;
        }
    }
    for (size_t held = sharing[test.length]; test.length > 1 && held * 5 < with_lines * 4;)
        held += sharing[--test.length];
    const struct interner *strings = &function->code->names->strings;
    for (struct chain own = test; own.length; own.length--)
        if (!is_library(interned(strings, place_at(own, own.length - 1)->file)))
            return own;
    return test;
}

static uint32_t line_of(struct chain chain) {
    return chain.length ? place_at(chain, chain.length - 1)->line : 0;
}

/* The jumps that repeat or end a loop have the line of its `for`, or that of a `break` after it. */
static struct chain find_statement(const struct function_flow *function, uint32_t number,
                                   bool (*is_library)(const char *path)) {
    enum {
        MOST_TESTS = 16
    };
    const struct nested_loop *loop = &function->nesting.loops.items[number];
    struct chain best = {0};
    for (size_t i = loop->steps.len, tests = 0; i-- > 0 && tests < MOST_TESTS;) {
        uint32_t step = loop->steps.items[i];
        if (function->flow.steps.items[step].target != loop->header &&
            !step_leaves_loop(function, number, step))
            continue;
        tests++;
        struct chain test = chain_of(function, step);
        if (test.length)
            test = cut_to_loop(function, &loop->steps, test, is_library);
        if (line_of(test) && (!best.length || test.length < best.length ||
                              (test.length == best.length && line_of(test) < line_of(best))))
            best = test;
    }
    if (best.length)
        return best;
    best = chain_of(function, loop->header);
    return best.length ? cut_to_loop(function, &loop->steps, best, is_library) : best;
}

static void set_place(const struct function_flow *function, struct chain statement,
                      struct arena *arena, struct code_loop *loop) {
    const struct names *names = function->code->names;
    const struct place *place = statement.length ? place_at(statement, statement.length - 1) : NULL;
    uint32_t name = place ? names->functions.items[place->function].name : function->code->name;
    loop->function = arena_string(arena, interned(&names->strings, name));
    loop->file = arena_string(arena, interned(&names->strings, place ? place->file : 0));
    loop->line = loop->last_line = line_of(statement);
}

/* A loop ends with the last line that any of its code has, that of inner loops included. */
static void find_last_lines(const struct function_flow *function, const struct chain *statements,
                            struct function_loops *found) {
    for (uint32_t step = 0; step < function->flow.steps.len; step++) {
        uint64_t number = function->nesting.innermost[step];
        struct chain chain = number ? chain_of(function, step) : (struct chain){0};
        for (; number; number = found->loops.items[number - 1].parent) {
            struct code_loop *loop = &found->loops.items[number - 1];
            struct chain statement = statements[number - 1];
            if (!loop->line || shared_calls(statement, chain) < statement.length)
                continue;
            const struct place *place = place_at(chain, statement.length - 1);
            if (place->file == place_at(statement, statement.length - 1)->file)
                loop->last_line = MAX(loop->last_line, place->line);
        }
    }
}

static bool spans_lines_of(const struct code_loop *scalar, const struct code_loop *loop) {
    return scalar->form == LOOP_SCALAR && !(scalar->traits & LOOP_IS_OUTER) &&
           scalar->parent == loop->parent && scalar->line && scalar->line < loop->line &&
           scalar->last_line >= loop->last_line && strcmp(scalar->file, loop->file) == 0;
}

/* clang gives the test of a vector loop a line of its body. The scalar loop for the remainder,
 * which lies close by, has the right one. */
static void mend_vector_lines(struct function_loops *found) {
    enum {
        REACH = 4
    };
    struct code_loop *loops = found->loops.items;
    for (size_t i = 0; i < found->loops.len; i++) {
        if (loops[i].form == LOOP_SCALAR || loops[i].traits & LOOP_IS_OUTER)
            continue;
        uint64_t line = 0;
        for (size_t near = i - MIN(i, REACH); near <= i + REACH && near < found->loops.len; near++)
            if (spans_lines_of(&loops[near], &loops[i]))
                line = MAX(line, loops[near].line);
        loops[i].line = line ?: loops[i].line;
    }
}

#define STATEMENT_KEY(loop) key_text((loop)->file), KEY_NUMBERS((loop)->line)

static void mark_vector_copies(struct function_loops *found) {
    AUTO(dict_free) DICT(bool) vectorised = {0};
    vec_for_each (loop, &found->loops)
        if (loop->form == LOOP_VECTOR && loop->line)
            dict_insert(&vectorised, NULL, STATEMENT_KEY(loop));
    vec_for_each (loop, &found->loops)
        if (loop->form == LOOP_SCALAR && !(loop->traits & LOOP_IS_OUTER) &&
            dict_find(&vectorised, STATEMENT_KEY(loop)))
            loop->traits |= LOOP_HAS_VECTOR_COPY;
}

static void add_stretches(const struct function_flow *function, struct function_loops *found) {
    uint32_t last = 0;
    for (uint32_t step = 0; step < function->flow.steps.len; step++) {
        uint32_t loop = function->nesting.innermost[step];
        if (loop != last)
            vec_push(&found->stretches,
                     (struct loop_stretch){.offset = offset_of(function, step), .loop = loop});
        last = loop;
    }
    if (last)
        vec_push(&found->stretches,
                 (struct loop_stretch){.offset = function->code->offset +
                                                 function->code->machine.bytes.size});
}

struct function_loops function_loops_find(const struct function_code *code,
                                          bool (*is_library)(const char *path)) {
    struct function_loops found = {0};
    struct function_flow function = {
        .code = code, .arch = arch_by_name(interned(&code->names->strings, code->arch))};
    if (!function.arch)
        return found;
    struct code_piece whole = {.address = code->machine.address, .bytes = code->machine.bytes};
    function.flow = control_flow_make(function.arch, &whole, 1, whole.address);
    cut_after_last_calls(&function);
    function.nesting = nesting_find(&function.flow);
    if (cut_false_loops(&function)) {
        nesting_free(&function.nesting);
        function.nesting = nesting_find(&function.flow);
    }
    AUTO_FREE struct chain *statements = memory_new(function.nesting.loops.len, sizeof *statements);
    for (uint32_t i = 0; i < function.nesting.loops.len; i++) {
        const struct nested_loop *nested = &function.nesting.loops.items[i];
        struct code_loop loop = {.parent = nested->parent,
                                 .address = function.flow.steps.items[nested->header].address};
        loop_judge(&function, i, &loop);
        loop.callee = arena_string(&found.arena, loop.callee);
        statements[i] = find_statement(&function, i, is_library);
        set_place(&function, statements[i], &found.arena, &loop);
        vec_push(&found.loops, loop);
    }
    find_last_lines(&function, statements, &found);
    mend_vector_lines(&found);
    mark_vector_copies(&found);
    add_stretches(&function, &found);
    nesting_free(&function.nesting);
    control_flow_free(&function.flow);
    return found;
}
