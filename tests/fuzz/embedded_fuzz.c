/* The records of code and source, and all that reads what they hold. */
#include "recording/source.h"
#include "symbols/code/disassemble.h"
#include "symbols/names/bare_name.h"
#include "symbols/source/check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_covers(const struct arch *arch, const struct machine_code *code) {
    AUTO(disassembly_free) struct disassembly disassembly = {0};
    disassemble(arch, code, SYNTAX_ATT, &disassembly);
    uint64_t next = code->address;
    vec_for_each (instruction, &disassembly.instructions) {
        if (instruction->address != next)
            abort();
        next += instruction->size;
    }
    if (next != code->address + code->bytes.size)
        abort();
}

static void as_code_record(struct span bytes) {
    struct function_code *code = function_code_decode(bytes);
    if (!code)
        return;
    check_covers(arch_by_name("armv7"), &code->machine);
    AUTO(source_requests_free) struct source_requests requests = {0};
    source_requests_add(&requests, code);
    source_requests_finish(&requests);
    function_code_free(code);
}

static void as_text(struct span bytes) {
    AUTO_FREE char *name = string_copy_n((const char *)bytes.data, bytes.size);
    free(bare_name(name));
    AUTO(source_text_free) struct source_text text = source_text_split(bytes, true);
    struct declaration declaration = {name, 2};
    struct source_request request = {.declarations = {&declaration, 1, 1}};
    source_holds_declaration(&request, &text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const arches[] = {"x86_64", "x86", "aarch64", "armv7"};
    if (size < 2)
        return 0;
    struct span bytes = {data + 1, size - 1};
    unsigned choice = data[0] % 7U;
    if (choice < ARRAY_LEN(arches))
        check_covers(arch_by_name(arches[choice]), &(struct machine_code){0x1000, bytes});
    else if (choice == 4)
        as_code_record(bytes);
    else if (choice == 5)
        source_free(source_decode(bytes));
    else
        as_text(bytes);
    return 0;
}
