#include "symbols/code/x86_access.h"

#include "analysis/memory/access_pattern.h"
#include "unit.h"

enum {
    RAX = 0,
    RSI = 4,
    RDI = 5,
    RSP = 7
};

#define BEFORE(at, code)                                                                           \
    x86_access_in((struct span){(const uint8_t *)(code), sizeof(code) - 1}, at, false)

static void the_access_is_that_of_the_instruction_before(void **state) {
    /* mov 16(%rdi,%rsi,8),%rax; ret */
    struct access_site site = BEFORE(5, "\x48\x8b\x44\xf7\x10\xc3");
    assert_true(site.kind == SITE_OPERAND && site.back == 5 && site.size == 8 && !site.overwrites);
    assert_true(site.base == RDI && site.index == RSI && site.scale == 8 &&
                site.displacement == 16);
    assert_int_equal(site.flags, ACCESS_READS);
}

static void bytes_within_an_instruction_are_no_instruction(void **state) {
    /* A movabs whose last bytes read as mov (%rdi),%rax. */
    assert_int_equal(BEFORE(10, "\x48\xb8\0\0\0\0\0\x48\x8b\x07\xc3").kind, SITE_NONE);
    assert_int_equal(BEFORE(7, "\x48\xb8\0\0\0\0\0\x48\x8b\x07\xc3").kind, SITE_UNCLEAR);
}

static void lea_and_nop_touch_nothing(void **state) {
    assert_int_equal(BEFORE(3, "\x48\x8d\x07\xc3").kind, SITE_NONE);
    assert_int_equal(BEFORE(3, "\x0f\x1f\x00\xc3").kind, SITE_NONE);
}

static void a_jump_target_has_no_certain_predecessor(void **state) {
    /* mov (%rdi),%rax; 1: dec %rsi; jne 1b; ret */
    assert_int_equal(BEFORE(3, "\x48\x8b\x07\x48\xff\xce\x75\xfb\xc3").kind, SITE_UNCLEAR);
}

static void a_lock_before_the_target_of_a_plain_jump_awaits_confirmation(void **state) {
    /* lock incl (%rdi); 1: dec %rsi; jmp 1b; and then with jne, and with a nop for the lock */
    struct access_site site = BEFORE(3, "\xf0\xff\x07\x48\xff\xce\xeb\xfb\xc3");
    assert_true(site.kind == SITE_OPERAND && site.is_bypassed && site.back == 3);
    assert_int_equal(BEFORE(3, "\xf0\xff\x07\x48\xff\xce\x75\xfb\xc3").kind, SITE_UNCLEAR);
    assert_int_equal(BEFORE(3, "\x90\xff\x07\x48\xff\xce\xeb\xfb\xc3").kind, SITE_UNCLEAR);
}

static void a_compare_and_its_branch_are_one(void **state) {
    /* cmp %rax,(%rdi); jne 1f; nop; 1: ret */
    struct access_site site = BEFORE(5, "\x48\x39\x07\x75\x01\x90\xc3");
    assert_true(site.kind == SITE_OPERAND && site.back == 5 && site.base == RDI);
}

static void a_load_that_feeds_itself_is_a_chase(void **state) {
    /* 1: mov 40(%rax),%rax; dec %rsi; jne 1b; ret */
    struct access_site site = BEFORE(4, "\x48\x8b\x40\x28\x48\xff\xce\x75\xf7\xc3");
    assert_true(site.overwrites && site.loop.chases && site.base == RAX);
    /* 1: mov (%rdi),%rax; mov 24(%rax),%rax; dec %rsi; jne 1b; ret */
    site = BEFORE(7, "\x48\x8b\x07\x48\x8b\x40\x18\x48\xff\xce\x75\xf4\xc3");
    assert_true(site.overwrites && !site.loop.chases);
    /* mov (%rax),%al changes a part of its base. */
    assert_true(BEFORE(2, "\x8a\x00\xc3").overwrites);
}

static void a_load_that_is_stored_back_is_a_write(void **state) {
    /* mov (%rdi),%rax; inc %rax; mov %rax,(%rdi); ret; and then with the store 8 bytes further */
    assert_true(BEFORE(3, "\x48\x8b\x07\x48\xff\xc0\x48\x89\x07\xc3").flags & ACCESS_WRITES);
    assert_false(BEFORE(3, "\x48\x8b\x07\x48\xff\xc0\x48\x89\x47\x08\xc3").flags & ACCESS_WRITES);
}

static void odd_operands_are_told_apart(void **state) {
    struct access_site push = BEFORE(1, "\x53\xc3");
    assert_true(push.base == RSP && push.displacement == -8 && push.moves_base == -8);
    struct access_site relative = BEFORE(6, "\x8b\x05\x10\0\0\0\xc3");
    assert_true(relative.is_relative && relative.displacement == 22 &&
                relative.base == NO_REGISTER);
    assert_int_equal(BEFORE(9, "\x64\x48\x8b\x04\x25\x28\0\0\0\xc3").kind, SITE_THREAD_LOCAL);
    assert_int_equal(BEFORE(1, "\x90\xf3\xa4\xc3").kind, SITE_UNCLEAR); /* within rep movsb */
    assert_int_equal(BEFORE(1, "\x90\xf3\xaa\xc3").base, RDI);          /* within rep stosb */
}

static struct pattern pattern_with(int64_t step, struct loop_traits loop) {
    struct access hits[32];
    for (size_t i = 0; i < ARRAY_LEN(hits); i++)
        hits[i].address =
            step == INT64_MAX ? hash_u64(i) : 0x100000 + i * (uint64_t)step + (i > 20) * 4096;
    return pattern_of(hits, ARRAY_LEN(hits), loop);
}

static void steps_give_the_pattern(void **state) {
    const struct loop_traits plain = {0}, unrolled = {.copies = 4, .spread = 96};
    assert_int_equal(pattern_with(0, plain).kind, PATTERN_SAME_ADDRESS);
    assert_int_equal(pattern_with(-8, plain).kind, PATTERN_SEQUENTIAL);
    assert_int_equal(pattern_with(128, plain).kind, PATTERN_STRIDED);
    assert_int_equal(pattern_with(128, unrolled).stride, 32);
    assert_int_equal(pattern_with(4096, unrolled).stride, 4096);
    assert_int_equal(pattern_with(INT64_MAX, plain).kind, PATTERN_RANDOM);
    assert_int_equal(pattern_with(INT64_MAX, (struct loop_traits){true}).kind,
                     PATTERN_POINTER_CHASE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_access_is_that_of_the_instruction_before),
        cmocka_unit_test(bytes_within_an_instruction_are_no_instruction),
        cmocka_unit_test(lea_and_nop_touch_nothing),
        cmocka_unit_test(a_jump_target_has_no_certain_predecessor),
        cmocka_unit_test(a_lock_before_the_target_of_a_plain_jump_awaits_confirmation),
        cmocka_unit_test(a_compare_and_its_branch_are_one),
        cmocka_unit_test(a_load_that_feeds_itself_is_a_chase),
        cmocka_unit_test(a_load_that_is_stored_back_is_a_write),
        cmocka_unit_test(odd_operands_are_told_apart),
        cmocka_unit_test(steps_give_the_pattern),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
