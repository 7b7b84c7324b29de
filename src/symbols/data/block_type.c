#include "symbols/data/block_type.h"

#include "base/text.h"
#include "symbols/code/x86_step.h"
#include "symbols/data/frame_base.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/dwarf/function.h"
#include "symbols/dwarf/types.h"
#include "symbols/dwarf/variables.h"

enum {
    RESULT_STEPS = 24,      /* instructions through which an allocator's result is followed */
    CODE_LIMIT = 256 << 10, /* bytes of a function in which jumps are sought */
};

/* The function that called the allocator. */
struct caller {
    const struct elf_file *binary;
    struct function_body body;
    struct arena *arena;
};

static void caller_free(struct caller *caller) {
    function_body_free(&caller->body);
}

static struct dwarf_ref result_type(struct dwarf_ref function) {
    struct dwarf_entry entry;
    return dwarf_whole_entry(function, &entry) ? dwarf_type_of(&entry) : (struct dwarf_ref){0};
}

bool function_returns_raw_memory(struct dwarf_ref function) {
    return dwarf_is_raw_pointer(result_type(function));
}

/* Those of libstdc++ and libc++ return the start of an array, which another's need not. */
static bool is_standard_allocate(struct dwarf_ref ref) {
    static const char *const headers[] = {"/bits/new_allocator.h", "/ext/new_allocator.h",
                                          "/__memory/allocator.h"};
    struct dwarf_function function = dwarf_function_read(ref);
    if (!function.name || strcmp(function.name, "allocate") != 0 || !function.file)
        return false;
    for (size_t i = 0; i < ARRAY_LEN(headers); i++)
        if (text_ends_with(function.file->path, headers[i]))
            return true;
    return false;
}

/* A container keeps its pointer in a member, so no variable need ever hold it. */
static struct dwarf_ref container_element(const struct caller *caller, uint64_t address) {
    struct dwarf_ref function = caller->body.function, element = {0};
    for (const struct inlined_call *call = NULL; function.unit;) {
        if (is_standard_allocate(function))
            element = dwarf_pointee(result_type(function));
        call = function_body_call_at(&caller->body, call, address);
        function = call ? call->function : (struct dwarf_ref){0};
    }
    return element;
}

/* After a call that never returns stands another function, or code that a jump leads to. */
static bool comes_only_from_call(const struct caller *caller, uint64_t address) {
    bool is_inside = false;
    uint64_t budget = CODE_LIMIT;
    for (size_t i = 0; i < caller->body.own_ranges; i++) {
        struct code_range range = caller->body.ranges.items[i];
        struct cursor in = cursor_of(elf_file_bytes_at(caller->binary, range.start));
        is_inside |= range.start < address && address < range.end;
        for (uint64_t at = range.start; at < range.end;) {
            struct cursor ahead = in;
            struct x86_outline outline = x86_outline_decode(cursor_take(&ahead, ahead.left));
            if (!outline.length || outline.length > budget)
                return false;
            budget -= outline.length;
            at += outline.length;
            cursor_skip(&in, outline.length);
            if (outline.jumps && at + (uint64_t)outline.distance == address)
                return false;
        }
    }
    return is_inside;
}

static bool moves_result(const struct x86_step *step, struct span code,
                         struct value_places places) {
    return code.size >= 3 && (code.data[0] & 0xf8) == 0x48 && /* a whole register */
           (code.data[1] == 0x89 || code.data[1] == 0x8b) && places.registers & step->reads;
}

static struct span take_instruction(struct cursor *in) {
    struct cursor ahead = *in;
    return cursor_take(in, x86_outline_decode(cursor_take(&ahead, ahead.left)).length);
}

/* Where the result is after the instruction. A spill is trusted only until memory or its base is
 * next written. */
static struct value_places places_after(const struct x86_step *step, struct span code,
                                        struct value_places places) {
    const struct access_site *site = &step->site;
    bool moves_it = moves_result(step, code, places);
    places.is_spilled &=
        !(site->flags & ACCESS_WRITES) && !step->is_call && !(step->writes >> places.base & 1);
    if (moves_it && site->kind == SITE_OPERAND && site->base != NO_REGISTER &&
        site->index == NO_REGISTER)
        return (struct value_places){places.registers, true, (uint8_t)site->base,
                                     site->displacement};
    places.registers =
        moves_it ? places.registers | step->writes : places.registers & ~(uint32_t)step->writes;
    return places;
}

/* The largest wins, since a pointer to a base class or a first member has the same value. */
static bool type_of_receiver(const struct caller *caller, uint64_t address,
                             struct data_type *type) {
    struct cursor in = cursor_of(elf_file_bytes_at(caller->binary, address));
    struct value_places places = {1}; /* rax */
    for (int steps = 0; (places.registers || places.is_spilled) && steps < RESULT_STEPS; steps++) {
        struct data_type seen;
        if (dwarf_type_describe(dwarf_pointee_in(caller->body.function, address, places),
                                caller->arena, &seen) &&
            seen.size > type->size)
            *type = seen;
        struct span code = take_instruction(&in);
        struct x86_step step = x86_step_decode(code);
        address += code.size;
        bool runs_on = step.is_call ? !type->size && comes_only_from_call(caller, address)
                                    : step.is_branch || !step.leaves;
        places =
            code.size && runs_on ? places_after(&step, code, places) : (struct value_places){0};
    }
    return type->size;
}

static struct dwarf_ref calling_function(struct module_symbols *symbols, uint64_t return_address) {
    const struct elf_file *binary = module_symbols_files(symbols)->binary;
    struct debug_info *info = module_symbols_debug_info(symbols);
    return binary && binary->machine == EM_X86_64 && info
               ? debug_info_function(info, return_address - 1)
               : (struct dwarf_ref){0};
}

bool block_type_at(struct module_symbols *symbols, uint64_t return_address, struct arena *arena,
                   struct data_type *type) {
    AUTO(caller_free)
    struct caller caller = {module_symbols_files(symbols)->binary, .arena = arena};
    *type = (struct data_type){0};
    struct dwarf_ref function = calling_function(symbols, return_address);
    if (!function.unit)
        return false;
    function_body_read(&caller.body, function);
    return dwarf_type_describe(container_element(&caller, return_address - 1), arena, type) ||
           type_of_receiver(&caller, return_address, type);
}

uint64_t block_array_at(struct module_symbols *symbols, uint64_t address, struct buffer *local) {
    struct dwarf_ref function = calling_function(symbols, address);
    if (!function.unit || !dwarf_is_fortran(function.unit->language))
        return 0;
    const struct elf_file *binary = module_symbols_files(symbols)->binary;
    struct frame_base frame = frame_base_at(binary, address);
    struct cursor in = cursor_of(elf_file_bytes_at(binary, address));
    struct value_places places = {.registers = 1}; /* rax */
    for (int steps = 0; places.registers && steps < RESULT_STEPS; steps++) {
        struct span code = take_instruction(&in);
        struct x86_step step = x86_step_decode(code);
        if (dwarf_add_array_in(function, address, places, frame, local) || !code.size ||
            (step.leaves && !step.is_branch) ||
            (frame.base >= 0 && frame.base < 16 && step.writes >> frame.base & 1))
            break;
        if (moves_result(&step, code, places) && step.site.is_relative)
            return address + (uint64_t)step.site.displacement;
        places = places_after(&step, code, places);
        address += code.size;
    }
    return 0;
}
