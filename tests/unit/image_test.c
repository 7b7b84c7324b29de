#include "unit.h"

#include "image/image.h"

#include <elf.h>

struct file {
    Elf64_Ehdr header;
    Elf64_Phdr load, note;
    Elf64_Nhdr note_header;
    char owner[4];
    uint8_t id[48];
    uint8_t code[16];
    uint8_t not_loaded[16];
};

static struct file file_with_note(const char owner[4], uint32_t type, uint32_t id_size) {
    struct file file = {
        .header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
                   .e_machine = EM_AARCH64,
                   .e_phoff = offsetof(struct file, load),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 2},
        .load = {PT_LOAD, PF_X, .p_vaddr = 0x1000, .p_filesz = offsetof(struct file, not_loaded)},
        .note = {PT_NOTE, .p_offset = offsetof(struct file, note_header), .p_filesz = 16 + id_size},
        .note_header = {4, id_size, type},
        .id = {1, 2, 3},
    };
    memcpy(file.owner, owner, 4);
    return file;
}

static struct identity identity_of(struct file file) {
    struct image *image;
    assert_ok(image_open((struct span){(const uint8_t *)&file, sizeof file}, &image));
    struct identity identity = image_identity(image);
    image_close(image);
    return identity;
}

static void a_build_id_is_the_identity(void **state) {
    struct identity gnu = identity_of(file_with_note("GNU", NT_GNU_BUILD_ID, 20));
    assert_true(identity_equal(&gnu, &(struct identity){IDENTITY_BUILD_ID, 20, {1, 2, 3}}));
    assert_int_equal(identity_of(file_with_note("Go\0", 4, 48)).kind, IDENTITY_BUILD_ID);
    assert_int_equal(identity_of(file_with_note("Go\0", 4, 8)).kind, IDENTITY_HASH);
}

static void a_hash_tells_stripping_from_rebuilding(void **state) {
    struct file file = file_with_note("abc", 1, 0);
    struct identity original = identity_of(file);
    file.header.e_shnum = 7;
    file.not_loaded[0] = 1;
    struct identity stripped = identity_of(file);
    file.code[15] = 1;
    struct identity rebuilt = identity_of(file);
    assert_false(identity_equal(&original, &stripped));
    assert_true(identity_same_code(&original, &stripped));
    assert_false(identity_same_code(&stripped, &rebuilt));
}

static void assert_refused(struct file file, size_t size, const char *cause) {
    struct image *image;
    struct error *err = image_open((struct span){(const uint8_t *)&file, size}, &image);
    assert_non_null(err);
    assert_non_null(strstr(err->message, cause));
    error_free(err);
}

static void a_bad_file_is_refused_with_its_cause(void **state) {
    struct file file = file_with_note("abc", 1, 0);
    assert_refused(file, 0, "not an ELF file");
    assert_refused(file, 40, "ELF header is cut off");
    assert_refused(file, 100, "program headers are cut off");
    file.load.p_filesz = UINT64_MAX;
    assert_refused(file, sizeof file, "impossible size");
    file.header.e_machine = EM_RISCV;
    assert_refused(file, sizeof file, "processor");
    file.header.e_ident[EI_DATA] = ELFDATA2MSB;
    assert_refused(file, sizeof file, "little-endian");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_build_id_is_the_identity),
        cmocka_unit_test(a_hash_tells_stripping_from_rebuilding),
        cmocka_unit_test(a_bad_file_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
