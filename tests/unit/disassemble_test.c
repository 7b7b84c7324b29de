#include "symbols/code/disassemble.h"

#include "unit.h"

#define BYTES(text)                                                                                \
    { (const uint8_t *)(text), sizeof(text) - 1 }

/* The expected text is the GNU assembler's input for these bytes. */
static void x86_is_spelled_as_the_gnu_tools_spell_it(void **state) {
    static const struct {
        struct span bytes;
        const char *mnemonic, *operands;
        uint64_t target;
    } cases[] = {
        {BYTES("\xf2\x0f\x10\x07"), "movsd", "(%rdi), %xmm0"},
        {BYTES("\x0f\xb6\x07"), "movzbl", "(%rdi), %eax"},
        {BYTES("\x48\x63\xc7"), "movslq", "%edi, %rax"},
        {BYTES("\xff\x07"), "incl", "(%rdi)"},
        {BYTES("\xf0\x48\x83\x07\x01"), "lock addq", "$0x1, (%rdi)"},
        {BYTES("\xff\xe0"), "jmp", "*%rax"},
        {BYTES("\xc6\xf8\x01"), "xabort", "$0x1"},
        {BYTES("\x62\xf1\x7f\x48\x6f\x0f"), "vmovdqu8", "(%rdi), %zmm1"},
        {BYTES("\x7f\xfc"), "jg", "", 0xffe},
        {BYTES("\x8b\x05\x10\x00\x00\x00"), "mov", "0x10(%rip), %eax", 0x1016},
        {BYTES("\x06"), ".byte", "0x06"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(disassembly_free) struct disassembly result = {0};
        struct machine_code code = {0x1000, cases[i].bytes};
        disassemble(arch_by_name("x86_64"), &code, SYNTAX_ATT, &result);
        assert_int_equal(result.instructions.len, 1);
        assert_string_equal(result.instructions.items->mnemonic, cases[i].mnemonic);
        assert_string_equal(result.instructions.items->operands, cases[i].operands);
        assert_int_equal(result.instructions.items->target, cases[i].target);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(x86_is_spelled_as_the_gnu_tools_spell_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
