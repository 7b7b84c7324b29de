#include "runtimes/python/threads.h"

#include "runtimes/python/frames.h"
#include "track/process/proc.h"

#include <sys/syscall.h>
#include <unistd.h>

enum {
    PTHREAD_SIZE = 2048,  /* at least as far as glibc's has its list */
    SEARCH_LIMIT = 32768, /* states and interpreters */
    RAREST_SEARCH = 1024, /* once in so many samples */
};

/* Python knows a thread by pthread_self, and from 3.11 by the tid that the thread sees, which in a
 * container is not ours. The kernel knows an address within glibc's `struct pthread`. */
static void identify(struct python_thread *thread) {
    void *head = NULL;
    size_t size;
    syscall(SYS_get_robust_list, (pid_t)thread->tid, &head, &size);
    thread->robust_list = (uintptr_t)head;
    if (!head && !proc_status_number(thread->tid, "NSpid", &thread->inner_tid))
        thread->inner_tid = thread->tid;
}

static bool is_running_in(const struct python_thread *thread, const struct python *python,
                          uint64_t state) {
    const struct python_layout *layout = python->layout;
    bool is_own =
        thread->robust_list
            ? thread->robust_list - python_word(python, state, layout->thread.pthread) <
                  PTHREAD_SIZE
            : layout->thread.native_id &&
                  python_word(python, state, layout->thread.native_id) == thread->inner_tid;
    return state && is_own && python_walk_begin(python, state).next;
}

uint64_t python_gil(const struct python *python, uint64_t runtime, uint64_t interpreter) {
    const struct python_layout *layout = python->layout;
    return layout->runtime.gil ? runtime + layout->runtime.gil
                               : python_word(python, interpreter, layout->interpreter.gil);
}

static size_t search(const struct python_thread *thread, const struct python *python,
                     uint64_t interpreter, uint64_t states[THREAD_STATE_LIMIT]) {
    const struct python_layout *layout = python->layout;
    size_t count = 0, steps = 0;
    while (interpreter && count < THREAD_STATE_LIMIT && steps++ < SEARCH_LIMIT) {
        uint64_t state = python_word(python, interpreter, layout->interpreter.threads);
        while (state && !is_running_in(thread, python, state))
            state = steps++ < SEARCH_LIMIT ? python_word(python, state, PYTHON_THREAD_NEXT) : 0;
        if (state)
            states[count++] = state;
        interpreter = python_word(python, interpreter, layout->interpreter.next);
    }
    return count;
}

/* A thread that runs no Python, such as a worker of a numerical library, would cost a search at
 * each sample. It can only begin to with a state that is new, or that it was found in before, or
 * that was made for it before it knew its own id; for the last, the search is repeated ever more
 * rarely. */
static bool is_search_due(struct python_thread *thread, const struct python *python,
                          uint64_t interpreter) {
    uint64_t newest = python_word(python, interpreter, python->layout->interpreter.threads);
    uint64_t id = python_word(python, newest, python->layout->thread.id);
    uint64_t misses = thread->misses++;
    bool is_due = id != thread->newest_id || !(misses & (misses - 1)) || !(misses % RAREST_SEARCH);
    thread->newest_id = id;
    return is_due;
}

size_t python_thread_find_states(struct python_thread *thread, const struct python *python,
                                 uint64_t runtime, uint64_t states[THREAD_STATE_LIMIT]) {
    const struct python_layout *layout = python->layout;
    uint64_t interpreter = python_word(python, runtime, layout->runtime.interpreters);
    if (!interpreter)
        return 0;
    if (!thread->robust_list && !thread->inner_tid)
        identify(thread);
    if (python_word(python, interpreter, layout->interpreter.next))
        return search(thread, python, interpreter, states);

    states[0] = thread->state;
    if (!is_running_in(thread, python, states[0]))
        states[0] =
            python_word(python, python_gil(python, runtime, interpreter), PYTHON_GIL_LAST_HOLDER);
    if (!is_running_in(thread, python, states[0])) {
        if (!is_search_due(thread, python, interpreter))
            return 0;
        identify(thread); /* it may have been too young, or another may have its tid by now */
        if (!search(thread, python, interpreter, states))
            return 0;
    }
    thread->state = states[0];
    thread->misses = 0;
    return 1;
}
