/* Lets go of the files on removable mounts once the processes that use them have ended. */
#include "track/process/mounts.h"
#include "base/clock.h"
#include "track/stacks/batch.h"
#include "track/tracker/state.h"

/* A review looks at every mapping, and takes no more than one part in so many of the time. */
enum {
    REVIEW_COST_RATIO = 100
};

void tracker_excuse_mount(struct tracker *tracker, int fd) {
    tracker->modules.excused_mount = mount_of(fd);
}

bool tracker_unpin_mounts(struct tracker *tracker) {
    struct modules *modules = &tracker->modules;
    if (tracker->is_review_due && modules->may_pin_mounts && clock_now() >= tracker->next_review) {
        uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
        batch_flush(tracker->batch);
        tracker_mark_modules(tracker, true);
        modules_unpin(modules);
        tracker->is_review_due = false;
        tracker->next_review =
            clock_now() + (clock_read(CLOCK_THREAD_CPUTIME_ID) - before) * REVIEW_COST_RATIO;
    }
    return modules_work(modules);
}

void tracker_leave_mounts(struct tracker *tracker) {
    modules_unpin(&tracker->modules);
    while (modules_work(&tracker->modules))
        ;
}
