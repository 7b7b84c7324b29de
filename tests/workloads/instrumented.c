/* A program that is instrumented for VTune. Only `solve` and `draw` run while it collects. */
#include "spin.h"

#include <ittnotify.h>
#include <pthread.h>
#include <string.h>

#define STEP(name)                                                                                 \
    __attribute__((noinline)) void *name(void *unused) {                                           \
        for (double end = thread_seconds() + 0.05; thread_seconds() < end;)                        \
            for (volatile int i = 0; i < 100000; i++) {                                            \
            }                                                                                      \
        return unused;                                                                             \
    }

STEP(setup)
STEP(solve)
STEP(draw)

static void *paint(void *unused) {
    __itt_thread_set_name("the painter of all frames");
    return draw(unused) ? NULL : unused;
}

int main(void) {
    __itt_domain *domain = __itt_domain_create("app");
    __itt_string_handle *phase = __itt_string_handle_create("solve-phase");
    __itt_pause();
    setup(NULL);
    __itt_resume();
    __itt_task_begin(domain, __itt_null, __itt_null, phase);
    solve(NULL);
    __itt_task_end(domain);
    __itt_marker(domain, __itt_null, __itt_string_handle_create("solved"), __itt_scope_global);

    __itt_domain *frames = __itt_domain_create("frames");
    pthread_t painter;
    __itt_frame_begin_v3(frames, NULL);
    pthread_create(&painter, NULL, paint, NULL);
    pthread_join(painter, NULL);
    __itt_frame_end_v3(frames, NULL);

    for (unsigned i = 1; i <= 3; i++)
        __itt_task_begin_overlapped(domain, __itt_id_make(domain, i), __itt_null,
                                    __itt_string_handle_create("download"));
    for (unsigned i = 1; i <= 3; i++)
        __itt_task_end_overlapped(domain, __itt_id_make(domain, i));
    __itt_event event = __itt_event_create("save", 4);
    __itt_event_start(event);
    __itt_event_end(event);
    __itt_event_start(__itt_event_create("tick", 4));
    __itt_counter_inc(__itt_counter_create("ignored", "app"));
    return 0;
}
