#include "base/file.h"
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Every test works in a new folder, on the one name "file". */
static int enter_folder(void **state) {
    char *folder = *state = string_copy("/tmp/scorch-file-test-XXXXXX");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_folder(void **state) {
    AUTO_FREE char *folder = *state;
    unlink("file");
    return rmdir(folder);
}

static void write_file(const char *text) {
    AUTO_CLOSE int fd = open("file", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_true(file_write_all(fd, (struct span){(const uint8_t *)text, strlen(text)}));
}

static void assert_refused(const char *path, int errno_value) {
    assert_int_equal(file_open_regular(path), -1);
    assert_int_equal(errno, errno_value);
}

static void test_only_regular_files_are_opened(void **state) {
    assert_refused("file", ENOENT);
    assert_int_equal(mkfifo("file", 0600), 0);
    assert_refused("file", EINVAL);
    assert_refused("/dev/null", EINVAL);
    assert_refused(".", EISDIR);
}

static void test_a_file_is_appended_up_to_the_limit(void **state) {
    AUTO_FREE char *text = string_format("%10000d", 1);
    write_file(text);
    AUTO(buffer_free) struct buffer content = {0};
    buffer_add_byte(&content, '>');
    assert_true(file_read("file", 10000, &content));
    assert_string_equal(buffer_string(&content) + 1, text);
    assert_false(file_read("file", 9999, &content));
    assert_int_equal(errno, EFBIG);
}

static void test_a_setting_is_read_as_text_or_as_a_number(void **state) {
    assert_null(file_read_text("file"));
    assert_int_equal(file_read_number("file", 9), 9);
    write_file("-1\n");
    AUTO_FREE char *text = file_read_text("%s", "file");
    assert_string_equal(text, "-1");
    assert_int_equal(file_read_number("file", 9), -1);
    write_file("max\n");
    assert_int_equal(file_read_number("file", 9), 9);
}

static void test_a_failed_write_gives_its_cause(void **state) {
    AUTO_CLOSE int fd = open("/dev/full", O_WRONLY);
    if (fd < 0)
        skip();
    assert_false(file_write_all(fd, (struct span){(const uint8_t *)"x", 1}));
    assert_int_equal(errno, ENOSPC);
}

static void test_a_mapped_file_that_is_cut_reads_as_zeros(void **state) {
    write_file("content");
    AUTO_CLOSE int fd = file_open_regular("file");
    AUTO(file_unmap) struct span content = {0}, empty = {0};
    assert_ok(file_map(fd, &content));
    assert_int_equal(content.size, 7);
    assert_memory_equal(content.data, "content", 7);

    file_survive_truncation();
    write_file("");
    assert_memory_equal(content.data, "\0\0\0\0\0\0", 7);
    assert_ok(file_map(fd, &empty));
    assert_int_equal(empty.size, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_only_regular_files_are_opened, enter_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(test_a_file_is_appended_up_to_the_limit, enter_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(test_a_setting_is_read_as_text_or_as_a_number, enter_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(test_a_failed_write_gives_its_cause, enter_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(test_a_mapped_file_that_is_cut_reads_as_zeros, enter_folder,
                                        remove_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
