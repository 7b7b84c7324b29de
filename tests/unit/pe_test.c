/* The unwind codes that Microsoft's compiler and Windows itself use, and those of the scenario
 * tests' compilers do not, in a PE file that is built by hand. */
#include "unit.h"

#include "base/buffer.h"
#include "image/layout.h"
#include "unwind/rule.h"

#define BYTES(text) ((struct span){(const uint8_t *)(text), sizeof(text) - 1})
#define BASE UINT64_C(0x140000000)

enum {
    OPTIONAL_HEADER = 0x58,
    SECTION_TABLE = OPTIONAL_HEADER + 240,
    /* One section holds it all, at the same place in the file and in memory. */
    CODE = 0x200,
    TABLE = 0x400,
    INFOS = 0x600,
    END = 0x800,
    PART_SIZE = 0x40,
    RBX = 3,
    RSI = 4,
    RBP = 6,
    RSP = 7,
};

struct file {
    uint8_t bytes[END];
    uint32_t parts;
};

static void put(struct file *file, size_t at, uint64_t value, size_t size) {
    memcpy(file->bytes + at, &value, size);
}

static void begin(struct file *file) {
    *file = (struct file){.bytes = "MZ"};
    put(file, 0x3c, 0x40, 4);
    put(file, 0x40, 0x0001866400004550, 8);
    put(file, 0x54, SECTION_TABLE - OPTIONAL_HEADER, 2);
    put(file, OPTIONAL_HEADER, 0x20b, 2);
    put(file, OPTIONAL_HEADER + 24, BASE, 8);
    put(file, OPTIONAL_HEADER + 60, CODE, 4);
    put(file, OPTIONAL_HEADER + 108, 16, 4);
    put(file, OPTIONAL_HEADER + 136, TABLE, 4);
    const uint32_t section[] = {END - CODE, CODE, END - CODE, CODE, 0, 0, 0, 0x20000000};
    memcpy(file->bytes + SECTION_TABLE + 8, section, sizeof section);
    memset(file->bytes + CODE, 0x90, TABLE - CODE);
}

/* Adds the next PART_SIZE bytes of code to .pdata, and returns their offset. */
static uint32_t add_part(struct file *file, struct span unwind_info) {
    uint32_t start = CODE + file->parts * PART_SIZE, info = INFOS + file->parts * PART_SIZE;
    const uint32_t entry[] = {start, start + PART_SIZE, info};
    memcpy(file->bytes + TABLE + file->parts++ * sizeof entry, entry, sizeof entry);
    memcpy(file->bytes + info, unwind_info.data, unwind_info.size);
    put(file, OPTIONAL_HEADER + 140, file->parts * sizeof entry, 4);
    return start;
}

static struct site site_at(const struct file *file, uint32_t offset) {
    struct image *image;
    struct site site;
    uint64_t work = 0;
    assert_ok(image_open((struct span){file->bytes, END}, &image));
    site_examine(
        (struct site_query){.image = image, .offset = offset, .arrival = ARRIVAL_INTERRUPT}, &site,
        &work);
    image_close(image);
    return site;
}

static void assert_frame(struct rule rule, unsigned cfa_register, int32_t cfa_offset) {
    assert_int_equal(rule.kind, RULE_OFFSETS);
    assert_int_equal(rule.cfa_register, cfa_register);
    assert_int_equal(rule.cfa_offset, cfa_offset);
}

/* From the CFA, or 1 if it is not saved. */
static int slot_of(struct rule rule, unsigned number) {
    return rule.saved >> number & 1 ? rule.slots[number] * RULE_SLOT_SIZE : 1;
}

/* push rbx, which ends at 1; sub rsp, 0x20, which ends at 5. */
#define PLAIN_INFO BYTES("\x01\x05\x02\x00\x05\x32\x01\x30")

static void a_chained_part_adds_to_its_function(void **state) {
    struct file file;
    begin(&file);
    uint32_t first = add_part(&file, PLAIN_INFO);
    /* mov [rsp + 0x30], rsi; then the entry of the first part. */
    uint32_t second = add_part(
        &file, BYTES("\x21\x05\x02\x00\x05\x64\x06\x00\x00\x02\0\0\x40\x02\0\0\x00\x06\0\0"));
    assert_frame(site_at(&file, first).rule, RSP, 8);
    assert_frame(site_at(&file, first + 1).rule, RSP, 16);
    assert_frame(site_at(&file, second).rule, RSP, 0x30);
    assert_int_equal(slot_of(site_at(&file, second).rule, RSI), 1);
    struct site site = site_at(&file, second + 5);
    assert_int_equal(slot_of(site.rule, RSI), 0);
    assert_int_equal(slot_of(site.rule, RBX), -16);
    assert_int_equal(site.into_function, PART_SIZE + 5 + 1);
}

static void a_frame_register_outlasts_changes_of_sp(void **state) {
    struct file file;
    begin(&file);
    /* push rbp; sub rsp, 0x12340, in the form for large sizes; lea rbp, [rsp + 0x20] */
    uint32_t start =
        add_part(&file, BYTES("\x01\x0d\x05\x25\x0d\x03\x08\x11\x40\x23\x01\x00\x01\x50"));
    assert_frame(site_at(&file, start + 8).rule, RSP, 0x12350);
    assert_frame(site_at(&file, start + 13).rule, RBP, 0x12330);
    assert_int_equal(slot_of(site_at(&file, start + 13).rule, RBP), -16);
}

static void an_epilogue_is_told_by_its_instructions(void **state) {
    struct file file;
    begin(&file);
    uint32_t start = add_part(&file, PLAIN_INFO), other = add_part(&file, PLAIN_INFO);
    /* pop rbx; a jump to the other function; one within this; a switch; a tail call */
    memcpy(file.bytes + start + 16, "\x5b\xeb\x2d\xeb\xf8\xff\xe0\x48\xff\xe0", 10);
    assert_int_equal(start + 19 + 0x2d, other);
    assert_frame(site_at(&file, start + 16).rule, RSP, 16);
    assert_frame(site_at(&file, start + 17).rule, RSP, 8);
    assert_frame(site_at(&file, start + 19).rule, RSP, 0x30);
    assert_frame(site_at(&file, start + 21).rule, RSP, 0x30);
    assert_frame(site_at(&file, start + 23).rule, RSP, 8);
}

static void a_machine_frame_leads_to_interrupted_code(void **state) {
    struct file file;
    begin(&file);
    uint32_t plain = add_part(&file, PLAIN_INFO);
    uint32_t dispatcher = add_part(&file, BYTES("\x01\x00\x02\x00\x00\x02\x00\x0a"));
    struct module module = {.id = 1, .kind = MODULE_FILE};
    assert_ok(image_open((struct span){file.bytes, END}, &module.image));
    struct address_space space = {0};
    address_space_map(&space,
                      (struct mapping){.start = BASE, .end = BASE + END, .module = &module});
    const uint64_t stack[16] = {[1] = BASE + plain + 9, [4] = 0x7000 + 64};
    struct capture capture = {.arch = module.image->arch,
                              .pc = BASE + dispatcher,
                              .registers[RSP] = 0x7000,
                              .known = 1 << RSP,
                              .stack = {(const uint8_t *)stack, sizeof stack}};
    struct frame frames[4];
    struct rule_cache *cache = rule_cache_new();
    assert_int_equal(unwind(&capture, &space, cache, frames, 4).count, 2);
    assert_int_equal(frames[1].offset, plain + 9);
    assert_int_equal(frames[1].sp, 0x7000 + 64);
    rule_cache_free(cache);
    address_space_free(&space);
    image_close(module.image);
}

static void broken_tables_end_the_stack(void **state) {
    struct file file;
    begin(&file);
    const uint32_t starts[] = {
        add_part(&file, BYTES("\x21\0\0\0\x00\x02\0\0\x40\x02\0\0\x00\x06\0\0")), /* a loop */
        add_part(&file, BYTES("\x05\0\0\0")),                                     /* a version */
        add_part(&file, BYTES("\x01\0\x01\0\0\x0f")),                             /* an operation */
        add_part(&file, BYTES("\x01\0\x01\0\0\x01")),                             /* no operand */
    };
    for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
        assert_int_equal(site_at(&file, starts[i]).rule.kind, RULE_END);
        assert_int_equal(site_at(&file, starts[i]).rule.end, STACK_BAD_TABLES);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chained_part_adds_to_its_function),
        cmocka_unit_test(a_frame_register_outlasts_changes_of_sp),
        cmocka_unit_test(an_epilogue_is_told_by_its_instructions),
        cmocka_unit_test(a_machine_frame_leads_to_interrupted_code),
        cmocka_unit_test(broken_tables_end_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
