#include "machine/cgroup.h"
#include "unit.h"

#define SECOND_VERSION "30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
#define OTHER_CONTROLLER "31 25 0:27 / /cpu rw - cgroup cgroup rw,cpu\n"
#define FIRST_VERSION "32 25 0:28 /docker/1 /my\\040perf rw - cgroup cgroup rw,perf_event\n"

static void assert_folder(const char *mounts, const char *name, const char *expected) {
    AUTO_FREE char *folder = cgroup_folder(mounts, name);
    assert_string_equal(folder ? folder : "none", expected);
}

static void the_second_version_serves_unless_the_first_has_perf_events(void **state) {
    assert_folder(OTHER_CONTROLLER SECOND_VERSION, "/a/b", "/sys/fs/cgroup/a/b");
    assert_folder(SECOND_VERSION FIRST_VERSION, "/docker/1/a", "/my perf/a");
    assert_folder(OTHER_CONTROLLER, "/a", "none");
}

static void a_mount_of_a_subtree_holds_only_that(void **state) {
    assert_folder(SECOND_VERSION FIRST_VERSION, "/docker/1", "/my perf/");
    assert_folder(SECOND_VERSION FIRST_VERSION, "/docker/12", "none");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_second_version_serves_unless_the_first_has_perf_events),
        cmocka_unit_test(a_mount_of_a_subtree_holds_only_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
