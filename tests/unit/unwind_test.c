/* Walks stacks that are built by hand, through a small x86-64 image that is too. */
#include "unit.h"

#include "base/buffer.h"
#include "image/layout.h"
#include "unwind/rule.h"

#define BYTES(text) ((struct span){(const uint8_t *)(text), sizeof(text) - 1})

enum {
    BASE = 0x400000,
    JIT = 0x900000,
    STACK = 0x7000000,
    FUNCTION_SIZE = 16,
    FUNCTION_LIMIT = 20000,
    RBX = 3,
    RBP = 6,
    RSP = 7,
};

/* Each function is a call, and then traps. */
struct world {
    uint8_t code[FUNCTION_SIZE * FUNCTION_LIMIT];
    size_t functions;
    struct buffer tables;
    struct image *image;
    struct module file, jit;
    struct address_space space;
    struct rule_cache *cache;
    uint64_t stack[512];
    struct capture capture;
    struct frame frames[256];
    uint64_t root, plain;
};

static uint64_t add_function(struct world *world, struct span instructions) {
    uint64_t start = FUNCTION_SIZE * ++world->functions;
    memcpy(world->code + start, "\x90\xff\xd0", 3);
    buffer_add_uint(&world->tables, 20 + instructions.size, 4);
    buffer_add_uint(&world->tables, 0, 4);
    buffer_add_uint(&world->tables, start, 8);
    buffer_add_uint(&world->tables, FUNCTION_SIZE, 8);
    buffer_add(&world->tables, instructions.data, instructions.size);
    image_set_debug_frame(world->image, buffer_span(&world->tables));
    return BASE + start;
}

static uint64_t after_call(uint64_t function) {
    return function + 3;
}

static int create(void **state) {
    struct world *world = *state = memory_new(1, sizeof *world);
    const struct arch *arch = arch_by_name("x86_64");
    memset(world->code, 0xcc, sizeof world->code);
    world->image = memory_new(1, sizeof *world->image);
    *world->image = (struct image){.bytes = {world->code, sizeof world->code}, .arch = arch};
    vec_push(&world->image->segments, (struct segment){0, 0, sizeof world->code, true});
    struct span cie = BYTES("\x0e\0\0\0\xff\xff\xff\xff\x01\0\x01\x78\x10\x0c\x07\x08\x90\x01");
    buffer_add(&world->tables, cie.data, cie.size);
    world->root = after_call(add_function(world, BYTES("\x07\x10")));
    world->plain = add_function(world, BYTES(""));
    world->file = (struct module){1, MODULE_FILE, world->image};
    world->jit = (struct module){2, MODULE_ANONYMOUS, NULL};
    address_space_map(&world->space,
                      (struct mapping){BASE, BASE + sizeof world->code, 0, &world->file});
    address_space_map(&world->space, (struct mapping){JIT, JIT + 4096, JIT, &world->jit});
    world->cache = rule_cache_new();
    world->capture = (struct capture){.arch = arch, .known = 0x1ffff, .stack_filled = true};
    world->capture.registers[RSP] = STACK;
    world->capture.stack = (struct span){(const uint8_t *)world->stack, sizeof world->stack};
    return 0;
}

static int destroy(void **state) {
    struct world *world = *state;
    rule_cache_free(world->cache);
    address_space_free(&world->space);
    image_close(world->image);
    buffer_free(&world->tables);
    free(world);
    return 0;
}

static struct walk walk_from(struct world *world, uint64_t pc) {
    world->capture.pc = pc;
    return unwind(&world->capture, &world->space, world->cache, world->frames,
                  ARRAY_LEN(world->frames));
}

#define assert_walk(world, pc, frames, why)                                                        \
    do {                                                                                           \
        struct walk walk_ = walk_from(world, pc);                                                  \
        assert_string_equal(stack_end_name(walk_.end), stack_end_name(why));                       \
        assert_int_equal(walk_.count, frames);                                                     \
    } while (0)

static void callers_lie_within_their_calls(void **state) {
    struct world *world = *state;
    world->stack[0] = after_call(world->plain);
    world->stack[1] = world->root;
    assert_walk(world, world->plain, 3, STACK_WHOLE);
    assert_int_equal(world->frames[0].offset, world->plain - BASE);
    assert_int_equal(world->frames[0].into_function, 1);
    assert_int_equal(world->frames[1].offset, world->plain - BASE + 2);
    assert_int_equal(world->frames[1].into_function, 3);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(world->frames[i].sp, STACK + 8 * i);
}

static void each_cut_has_its_own_reason(void **state) {
    struct world *world = *state;
    assert_walk(world, 0x1234, 1, STACK_NO_MAPPING);
    assert_null(world->frames[0].module);
    world->stack[0] = world->plain + 5;
    assert_walk(world, world->plain, 1, STACK_BAD_TABLES);
    assert_walk(world, JIT, 1, STACK_NO_TABLES);
    world->jit.kind = MODULE_FILE;
    assert_walk(world, JIT, 1, STACK_NO_FILE);

    world->stack[0] = after_call(world->plain);
    world->capture.stack.size = 12;
    assert_walk(world, world->plain, 2, STACK_TOO_DEEP);
    world->capture.stack_filled = false;
    assert_walk(world, world->plain, 2, STACK_NOT_CAPTURED);
}

static void a_stack_is_cut_at_the_room_for_frames(void **state) {
    struct world *world = *state;
    for (size_t i = 0; i < ARRAY_LEN(world->stack); i++)
        world->stack[i] = after_call(world->plain);
    assert_walk(world, world->plain, ARRAY_LEN(world->frames), STACK_TOO_DEEP);
}

static void a_mark_is_a_root_only_if_the_instructions_find_it_too(void **state) {
    struct world *world = *state;
    uint64_t unreachable = world->plain + FUNCTION_SIZE - 1;
    assert_walk(world, unreachable, 1, STACK_BAD_TABLES);
    assert_walk(world, world->plain, 1, STACK_WHOLE);
    world->stack[0] = world->plain;
    assert_walk(world, unreachable, 1, STACK_BAD_TABLES);
    assert_walk(world, world->plain, 2, STACK_WHOLE);
    assert_int_equal(world->frames[1].offset, world->plain - BASE);
}

static void a_register_saved_long_before_is_found(void **state) {
    struct world *world = *state;
    uint64_t saves_rbx = add_function(world, BYTES("\x0e\x10\x83\x02"));
    uint64_t frame_in_rbx = add_function(world, BYTES("\x0c\x03\x08"));
    world->stack[0] = STACK + 8 * 300;
    for (size_t i = 1; i <= 200; i++)
        world->stack[i] = after_call(i < 200 ? world->plain : frame_in_rbx);
    world->stack[300] = world->root;
    assert_walk(world, saves_rbx, 202, STACK_WHOLE);
}

static void a_popped_register_keeps_its_value_and_one_in_the_red_zone_is_lost(void **state) {
    struct world *world = *state;
    uint64_t popped = add_function(world, BYTES("\x0e\x10\x83\x02\x0e\x08"));
    uint64_t red_zone = add_function(world, BYTES("\x83\x02"));
    world->stack[0] = after_call(add_function(world, BYTES("\x0c\x03\x08")));
    world->capture.registers[RBX] = STACK + 8 * 5;
    world->stack[5] = world->root;
    assert_walk(world, popped, 3, STACK_WHOLE);
    assert_walk(world, red_zone, 2, STACK_NO_TABLES);
}

static uint64_t add_with_cfa_expression(struct world *world, struct span expression) {
    struct buffer instructions = {0};
    buffer_add_byte(&instructions, 0x0f);
    buffer_add_blob(&instructions, expression);
    uint64_t function = add_function(world, buffer_span(&instructions));
    buffer_free(&instructions);
    return function;
}

static void expressions_compute_the_frame_address(void **state) {
    const struct span all_sp_plus_24[] = {
        BYTES("\x77\x18"),
        BYTES("\x77\x00\x06"),                                             /* the word at sp */
        BYTES("\x92\x07\x00\x33\x33\x24\x22"),                             /* 3 << 3 */
        BYTES("\x77\x00\x09\xd0\x32\x1b\x1c"),                             /* - (-48 / 2) */
        BYTES("\x09\xe8\x19\x77\x00\x16\x22"),                             /* abs, swap */
        BYTES("\x31\x77\x00\x48\x17\x16\x13\x22"),                         /* rot, swap, drop */
        BYTES("\x77\x00\x09\xff\x30\x2d\x48\x1e\x22"),                     /* (-1 < 0) * 24 */
        BYTES("\x77\x00\x33\x16\x23\x08\x16\x31\x1c\x12\x28\xf6\xff\x13"), /* 3 times + 8 */
    };
    struct world *world = *state;
    world->stack[0] = STACK + 24;
    world->stack[2] = world->root;
    for (size_t i = 0; i < ARRAY_LEN(all_sp_plus_24); i++)
        assert_walk(world, add_with_cfa_expression(world, all_sp_plus_24[i]), 2, STACK_WHOLE);
}

static void hostile_tables_end_the_stack(void **state) {
    const struct span hostile[] = {
        BYTES("\x0f\x03\x2f\xfd\xff"),               /* an endless expression */
        BYTES("\x0f\x04\x31\x2f\xfc\xff"),           /* that pushes for ever */
        BYTES("\x0f\x03\x31\x30\x1b"),               /* that divides by zero */
        BYTES("\x0f\x01\x13"),                       /* that pops nothing */
        BYTES("\x0b"),                               /* a state that was not remembered */
        BYTES("\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n"), /* too many that were */
        BYTES("\x0c\x7f\x08"),                       /* no such register */
        BYTES("\x08\x10"),                           /* a function that is its own caller */
        BYTES("\x0e\xff\xff\xff\xff\x7f"),
        BYTES("\x3f\x00"),
    };
    struct world *world = *state;
    world->stack[0] = world->root;
    for (size_t i = 0; i < ARRAY_LEN(hostile); i++) {
        uint64_t function = add_function(world, hostile[i]);
        assert_walk(world, function + FUNCTION_SIZE - 1, 1, STACK_BAD_TABLES);
        assert_walk(world, function, 2, STACK_WHOLE); /* the instructions lead here */
    }
}

static void generated_code_does_not_skip_its_caller(void **state) {
    struct world *world = *state;
    uint64_t framed = after_call(add_function(world, BYTES("\x0c\x06\x10\x86\x02")));
    uint64_t *fp = &world->capture.registers[RBP], outer = STACK + 8 * 8;
    world->stack[9] = world->root;

    *fp = outer; /* before its prologue */
    world->stack[0] = framed;
    assert_walk(world, JIT, 3, STACK_WHOLE);
    world->stack[0] = outer; /* within it */
    world->stack[1] = framed;
    assert_walk(world, JIT, 3, STACK_WHOLE);
    *fp = STACK + 8 * 2; /* after it */
    memcpy(world->stack, (uint64_t[]){1, 2, outer, framed}, 32);
    assert_walk(world, JIT, 3, STACK_WHOLE);
    world->stack[0] = JIT + 100; /* a caller, or a stale word */
    assert_walk(world, JIT, 1, STACK_NO_TABLES);
}

static void generated_code_tells_whether_it_has_a_frame(void **state) {
    static const struct {
        const char *code;
        size_t frames; /* 4 with the word on top of the stack, 3 without, 1 if truncated */
    } cases[] = {
        {"\x55\x48\x89\xe5", 4},
        {"\x48\x3b\xd9\x75\x10\x55\x48\x8b\xec", 4}, /* cmp; jne; a prologue */
        {"\x7f\x10\xc3", 4},                         /* jg; ret */
        {"\x48\x89\x45\xe8\xc3", 3},                 /* mov %rax,-0x18(%rbp) */
        {"\x48\x8b\xe5\x5d\xc3", 3},                 /* mov %rbp,%rsp; pop %rbp; ret */
        {"\x48\x83\xc4\x10\x5d\xc3", 3},             /* add $16,%rsp; pop %rbp; ret */
        {"\x48\x83\xec\x18\x48\x89\x6c\x24\x10\x48\x8b\xec\x48\x83\xc5\x10", 4}, /* HotSpot's */
        {"\x50\x55\x48\x89\xe5", 1},                                             /* push %rax */
        {"\xeb\x10\x55\x48\x89\xe5", 1}, /* jmp, and then another function */
        {"\xff\xd0\xc3", 1},             /* call *%rax */
        {"\x90\x48", 1},                 /* cut short */
    };
    struct world *world = *state;
    uint64_t framed = after_call(add_function(world, BYTES("\x0c\x06\x10\x86\x02")));
    memcpy(world->stack, (uint64_t[]){JIT + 100, 2, STACK + 8 * 8, framed}, 32);
    world->stack[9] = world->root;
    world->capture.registers[RBP] = STACK + 8 * 2;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        world->capture.code = (struct span){(const uint8_t *)cases[i].code, strlen(cases[i].code)};
        assert_walk(world, JIT, cases[i].frames,
                    cases[i].frames > 1 ? STACK_WHOLE : STACK_NO_TABLES);
    }
}

static void a_half_built_frame_does_not_hide_its_caller(void **state) {
    struct world *world = *state;
    uint64_t framed = after_call(add_function(world, BYTES("\x0c\x06\x10\x86\x02")));
    uint64_t *fp = &world->capture.registers[RBP], outer = STACK + 8 * 8;
    memcpy(world->stack, (uint64_t[]){1, 2, outer, framed}, 32);
    world->stack[9] = world->root;
    *fp = outer;
    world->capture.code = BYTES("\x48\x8b\xec\x48\x83\xc5\x10"); /* mov %rsp,%rbp; add $16,%rbp */
    assert_walk(world, JIT, 3, STACK_WHOLE);
    *fp = STACK;
    world->capture.code = BYTES("\x48\x83\xc5\x10");
    assert_walk(world, JIT, 3, STACK_WHOLE);
}

static void the_cache_stays_right_when_it_overflows(void **state) {
    struct world *world = *state;
    uint64_t first = world->plain + FUNCTION_SIZE;
    size_t count = FUNCTION_LIMIT - 4;
    for (size_t i = 0; i < count; i++) {
        size_t words = i % 100 + 1;
        uint8_t instructions[] = {0x13, (uint8_t)-words | 0x80, 0x7f,
                                  0x8c, (i / 100) | 0x80,       i / 12800};
        add_function(world, (struct span){instructions, sizeof instructions});
    }
    for (size_t i = 0; i < 2 * count; i++) {
        uint64_t *slot = &world->stack[i % count % 100];
        *slot = world->root;
        assert_walk(world, first + i % count * FUNCTION_SIZE + i / count, 2, STACK_WHOLE);
        *slot = 0;
    }
}

static void registers_that_an_nmi_withholds_are_unknown(void **state) {
    const struct arch *arch = arch_by_name("x86_64");
    enum {
        PERF_BX = 1,
        PERF_R12 = 16, /* among the 20 that are sampled */
    };
    uint64_t values[20] = {[PERF_BX] = UINT64_MAX};
    struct span bytes = {(const uint8_t *)values, sizeof values};
    struct capture capture = {0};
    assert_true(capture_set_registers(&capture, arch, false, 0xff0fff, bytes));
    assert_int_equal(capture.known, 0x1ffff);
    memset(values + PERF_R12, 0xff, 4 * sizeof *values);
    assert_true(capture_set_registers(&capture, arch, false, 0xff0fff, bytes));
    assert_int_equal(capture.known, 0x1ffff & ~(1 << RBX | 15 << 12));
}

static void registers_come_in_the_numbering_of_the_kernel(void **state) {
    static const struct {
        const char *kernel, *program;
        uint64_t pc, sp, fp;
    } cases[] = {
        {"x86_64", "x86_64", 8, 7, 6},    {"x86_64", "x86", 8, 7, 6},
        {"i686", "x86", 8, 7, 6},         {"aarch64", "aarch64", 32, 31, 29},
        {"aarch64", "armv7", 32, 13, 11}, {"armv7l", "armv7", 15, 13, 11},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct arch *kernel = arch_by_name(cases[i].kernel),
                          *program = arch_by_name(cases[i].program);
        uint64_t values[64];
        size_t count = 0;
        for (uint64_t number = 0; number < 64; number++)
            if (kernel->perf_registers >> number & 1)
                values[count++] = number;
        struct capture capture;
        struct span bytes = {(const uint8_t *)values, 8 * count};
        assert_true(capture_set_registers(&capture, kernel, program->word_size == 4,
                                          kernel->perf_registers, bytes));
        assert_ptr_equal(capture.arch, program);
        assert_int_equal(capture.pc, cases[i].pc);
        assert_int_equal(capture.registers[program->sp], cases[i].sp);
        assert_int_equal(capture.registers[program->fp], cases[i].fp);
        assert_int_equal(capture.known, (UINT64_C(2) << program->pc) - 1);
        assert_false(capture_set_registers(&capture, kernel, false, 0x3f, bytes));
    }
}

#define in_world(test) cmocka_unit_test_setup_teardown(test, create, destroy)

static void become_aarch64(struct world *world) {
    world->image->arch = arch_by_name("aarch64");
    world->tables.len = 0;
    struct span cie = BYTES("\x0c\0\0\0\xff\xff\xff\xff\x01\0\x04\x78\x1e\x0c\x1f\0");
    buffer_add(&world->tables, cie.data, cie.size);
}

static void a_frame_of_scalable_vectors_has_their_size(void **state) {
    struct world *world = *state;
    become_aarch64(world);
    /* A signing state; the CFA is sp + 8 VG, with lr just below; then gcc 12's way out of that. */
    uint64_t leaf = add_function(
        world, BYTES("\x2b\x01\x7f\x0f\x08\x8f\0\x92\x2e\0\x38\x1e\x22\x9e\x01\x42\x0e\x08"));
    /* gcc 12 says that lr is at sp, and not again when the frame grows from 8 VG to 16 VG. */
    uint64_t grown = add_function(world, BYTES("\x0f\x08\x8f\0\x92\x2e\0\x38\x1e\x22"
                                               "\x10\x1e\x02\x8f\0\x41"
                                               "\x0f\x08\x8f\0\x92\x2e\0\x40\x1e\x22"));
    uint64_t root = add_function(world, BYTES("\x07\x1e"));
    memcpy(world->code + root - BASE, "\0\0\0\x94", 4);
    const uint64_t sp_pc_vg[] = {STACK, leaf, 4}, sp_and_pc = UINT64_C(3) << 31;
    struct span values = {(const uint8_t *)sp_pc_vg, sizeof sp_pc_vg};
    const struct arch *arch = world->image->arch;
    world->stack[3] = root + 4;
    assert_true(
        capture_set_registers(&world->capture, arch, false, sp_and_pc | UINT64_C(1) << 46, values));
    assert_int_equal(walk_from(world, leaf).end, STACK_WHOLE);
    assert_int_equal(world->frames[1].offset, root + 3 - BASE);

    assert_true(capture_set_registers(&world->capture, arch, false, sp_and_pc, values));
    assert_int_equal(walk_from(world, leaf).end, STACK_NO_TABLES);
    capture_assume_vector_length(&world->capture, 32);
    assert_int_equal(walk_from(world, leaf).end, STACK_WHOLE);

    world->stack[3] = 1;
    world->stack[0] = root + 4;
    assert_int_equal(walk_from(world, leaf + 8).end, STACK_WHOLE);

    world->stack[0] = 0;
    world->stack[4] = root + 4;
    assert_int_equal(walk_from(world, grown + 4).count, 2);
}

static void lazy_binding_on_aarch64_includes_what_the_plt_pushed(void **state) {
    struct world *world = *state;
    become_aarch64(world);
    /* As glibc has it: the CFA is sp+208, and the return address is at CFA+8. */
    uint64_t start = add_function(world, BYTES("\x0e\xd0\x01\x11\x1e\x7f")) - BASE;
    memcpy(world->code + start, "\0\0\0\x94", 4);
    struct site site;
    uint64_t work = 0;
    site_examine((struct site_query){world->image, start + 4, ARRIVAL_RETURN}, &site, &work);
    assert_int_equal(site.rule.cfa_offset, 224);
    assert_int_equal(site.rule.slots[30] * RULE_SLOT_SIZE, -8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_world(callers_lie_within_their_calls),
        in_world(lazy_binding_on_aarch64_includes_what_the_plt_pushed),
        in_world(a_frame_of_scalable_vectors_has_their_size),
        in_world(each_cut_has_its_own_reason),
        in_world(a_stack_is_cut_at_the_room_for_frames),
        in_world(a_mark_is_a_root_only_if_the_instructions_find_it_too),
        in_world(a_register_saved_long_before_is_found),
        in_world(a_popped_register_keeps_its_value_and_one_in_the_red_zone_is_lost),
        in_world(expressions_compute_the_frame_address),
        in_world(hostile_tables_end_the_stack),
        in_world(generated_code_does_not_skip_its_caller),
        in_world(generated_code_tells_whether_it_has_a_frame),
        in_world(a_half_built_frame_does_not_hide_its_caller),
        in_world(the_cache_stays_right_when_it_overflows),
        cmocka_unit_test(registers_that_an_nmi_withholds_are_unknown),
        cmocka_unit_test(registers_come_in_the_numbering_of_the_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
