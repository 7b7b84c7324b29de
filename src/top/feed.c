#include "top/feed.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    STACK_SIZE = 8 << 20, /* the demangler needs it */
    PATIENCE_SECONDS = 1,
};

struct feed {
    struct run run;       /* the sampler's */
    struct window window; /* the namer's */
    int news_fd, timer_fd, wake_fd;
    pthread_t sampler, namer;
    bool has_sampler, has_namer;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    struct slice slice; /* the namer's while `is_naming` */
    bool is_naming, is_last, is_closing;
    struct profile *profile;
    struct error *error;
    struct feed_state state;
};

/* Unlocks, and tells the other threads. */
static void announce(struct feed *feed, struct error *err) {
    if (feed->error)
        error_free(err);
    else
        feed->error = err;
    pthread_cond_broadcast(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
    eventfd_write(feed->news_fd, 1);
}

static void *name_slices(void *context) {
    struct feed *feed = context;
    for (;;) {
        pthread_mutex_lock(&feed->lock);
        while (!feed->is_naming && !feed->is_closing)
            pthread_cond_wait(&feed->changed, &feed->lock);
        bool is_closing = feed->is_closing;
        pthread_mutex_unlock(&feed->lock);
        if (is_closing)
            return NULL;
        AUTO_PROFILE struct profile *profile = NULL;
        struct error *err = window_add(&feed->window, &feed->slice);
        err = err ? err : window_profile(&feed->window, &profile);
        slice_free(&feed->slice);

        pthread_mutex_lock(&feed->lock);
        if (!err) {
            profile_free(feed->profile);
            feed->profile = TAKE(profile);
        }
        feed->is_naming = feed->state.is_behind = false;
        feed->state.has_ended = feed->is_last;
        announce(feed, err);
    }
}

/* Gives the namer a slice if it is free. False when the sampler should stop. */
static bool offer_slice(struct feed *feed, struct error *err) {
    struct run *run = &feed->run;
    pthread_mutex_lock(&feed->lock);
    feed->state.is_interrupted = run->is_over && run->end.cause == END_INTERRUPTED;
    feed->state.is_behind = feed->is_naming;
    bool stops = err || feed->state.is_interrupted || feed->is_closing;
    if (!stops && !feed->is_naming && !feed->is_last) {
        err = slice_cut(run, &feed->slice);
        feed->is_naming = !err;
        feed->is_last = run->is_over;
    }
    stops |= err != NULL;
    announce(feed, err);
    return !stops;
}

/* The view may outlast the run, and must still end on a signal. */
static void wait_after_run(struct feed *feed) {
    poll(&(struct pollfd){feed->wake_fd, POLLIN}, 1, -1);
    for (struct caught_signal caught; signals_next(&feed->run.signals, &caught);)
        feed->run.end.cause = END_INTERRUPTED;
}

static void *sample(void *context) {
    struct feed *feed = context;
    for (;;) {
        struct error *err = NULL;
        if (feed->run.is_over)
            wait_after_run(feed);
        else
            err = run_step(&feed->run, feed->wake_fd);
        uint64_t ticks;
        bool is_due = read(feed->timer_fd, &ticks, sizeof ticks) > 0;
        if ((err || is_due || feed->run.is_over) && !offer_slice(feed, err))
            return NULL;
    }
}

static void set_timer(const struct feed *feed, uint64_t first_ns, uint64_t interval_ns) {
    struct itimerspec times = {{(time_t)(interval_ns / SECOND), (long)(interval_ns % SECOND)},
                               {(time_t)(first_ns / SECOND), (long)(first_ns % SECOND)}};
    timerfd_settime(feed->timer_fd, 0, &times, NULL);
}

static bool open_descriptors(struct feed *feed) {
    struct epoll_event readable = {EPOLLIN};
    return (feed->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0 &&
           (feed->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) >= 0 &&
           (feed->wake_fd = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
           epoll_ctl(feed->wake_fd, EPOLL_CTL_ADD, feed->timer_fd, &readable) == 0 &&
           epoll_ctl(feed->wake_fd, EPOLL_CTL_ADD, feed->run.signals.fd, &readable) == 0;
}

static struct error *start_threads(struct feed *feed) {
    sigset_t of_terminal, old;
    sigemptyset(&of_terminal);
    sigaddset(&of_terminal, SIGTSTP);
    sigaddset(&of_terminal, SIGCONT);
    sigaddset(&of_terminal, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &of_terminal, &old);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int cause = pthread_create(&feed->namer, &attributes, name_slices, feed);
    feed->has_namer = !cause;
    cause = cause ? cause : pthread_create(&feed->sampler, &attributes, sample, feed);
    feed->has_sampler = !cause;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return cause ? error_hint(error_errno(cause, "cannot start a thread"), "raise `ulimit -u`")
                 : NULL;
}

struct error *feed_start(const struct plan *plan, struct feed_timing timing, struct feed **made) {
    struct feed *feed = *made = memory_new(1, sizeof *feed);
    feed->window.length_ns = timing.window_ns;
    feed->news_fd = feed->timer_fd = feed->wake_fd = -1;
    pthread_mutex_init(&feed->lock, NULL);
    pthread_cond_init(&feed->changed, NULL);
    struct error *err = slice_run_start(&feed->run, plan);
    if (err)
        return err;
    if (!open_descriptors(feed))
        return error_hint(error_errno(errno, "cannot set a timer"), "raise `ulimit -n`");
    set_timer(feed, timing.first_ns, timing.interval_ns);
    return start_threads(feed);
}

int feed_fd(const struct feed *feed) {
    return feed->news_fd;
}

struct error *feed_poll(struct feed *feed, struct profile **profile, struct feed_state *state) {
    eventfd_read(feed->news_fd, &(eventfd_t){0});
    pthread_mutex_lock(&feed->lock);
    if (profile)
        *profile = TAKE(feed->profile);
    *state = feed->state;
    struct error *err = TAKE(feed->error);
    pthread_mutex_unlock(&feed->lock);
    return err;
}

void feed_close(struct feed *feed) {
    pthread_mutex_lock(&feed->lock);
    feed->is_closing = true;
    announce(feed, NULL);
    if (feed->has_sampler) {
        set_timer(feed, 1, 0);
        pthread_join(feed->sampler, NULL);
    }
    run_close(&feed->run);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    if (feed->has_namer && pthread_timedjoin_np(feed->namer, NULL, &deadline) != 0)
        return;
    file_close(&feed->news_fd);
    file_close(&feed->timer_fd);
    file_close(&feed->wake_fd);
    slice_free(&feed->slice);
    window_free(&feed->window);
    profile_free(feed->profile);
    error_free(feed->error);
    free(feed);
}
