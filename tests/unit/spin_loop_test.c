#include "symbols/code/spin_loop.h"

#include "unit.h"

#define KIND(arch, at, code)                                                                       \
    spin_kind_at(arch_by_name(arch), (struct span){(const uint8_t *)(code), sizeof(code) - 1}, at)

static void only_the_loop_around_a_pause_spins(void **state) {
    /* 0: mov $1,%eax; 5: xchg %eax,(%rdi); 7: test %eax,%eax; 9: je 20;
     * 11: pause; 13: cmpl $0,(%rdi); 16: jne 11; 18: jmp 0; 20: incl (%rsi); 22: ret */
#define LOCK "\xb8\x01\0\0\0\x87\x07\x85\xc0\x74\x09\xf3\x90\x83\x3f\0\x75\xf9\xeb\xec\xff\x06\xc3"
    assert_int_equal(KIND("x86_64", 13, LOCK), SPIN_LOOP);
    assert_int_equal(KIND("x86_64", 16, LOCK), SPIN_LOOP);
    assert_int_equal(KIND("x86_64", 7, LOCK), SPIN_ATTEMPT);
    assert_int_equal(KIND("x86_64", 20, LOCK), SPIN_NONE);
}

static void a_loop_without_a_pause_spins_unless_it_gets_somewhere(void **state) {
    /* mov (%rdi),%eax; test %eax,%eax; jne 0 */
    assert_int_equal(KIND("x86_64", 2, "\x8b\x07\x85\xc0\x75\xfa\xc3"), SPIN_LOOP);
    /* mov (%rdi),%rdi; test %rdi,%rdi; jne 0 */
    assert_int_equal(KIND("x86_64", 3, "\x48\x8b\x3f\x48\x85\xff\x75\xf8\xc3"), SPIN_NONE);
    /* mov (%rdi),%rax; mov 8(%rax),%rdi; cmp %rax,%rsi; jne 0 */
    assert_int_equal(KIND("x86_64", 7, "\x48\x8b\x07\x48\x8b\x78\x08\x48\x39\xc6\x75\xf4\xc3"),
                     SPIN_NONE);
    /* xor %eax,%eax; lock cmpxchg %edx,(%rdi); jne 0 */
    assert_int_equal(KIND("x86_64", 6, "\x31\xc0\xf0\x0f\xb1\x17\x75\xf8\xc3"), SPIN_BARE_ATTEMPT);
    /* An endless loop waits for nothing. */
    assert_int_equal(KIND("x86_64", 0, "\xeb\xfe"), SPIN_NONE);
}

static void aarch64_spins_with_a_hint(void **state) {
    /* yield, or add x2,x2,#1; ldr w1,[x0]; cbnz w1,0 */
    assert_int_equal(KIND("aarch64", 4, "\x3f\x20\x03\xd5\x01\0\x40\xb9\xc1\xff\xff\x35"),
                     SPIN_LOOP);
    assert_int_equal(KIND("aarch64", 8, "\x3f\x20\x03\xd5\x01\0\x40\xb9\xc1\xff\xff\x35"),
                     SPIN_ATTEMPT);
    assert_int_equal(KIND("aarch64", 8, "\x42\x04\0\x91\x01\0\x40\xb9\xc1\xff\xff\x35"), SPIN_NONE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_loop_around_a_pause_spins),
        cmocka_unit_test(a_loop_without_a_pause_spins_unless_it_gets_somewhere),
        cmocka_unit_test(aarch64_spins_with_a_hint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
