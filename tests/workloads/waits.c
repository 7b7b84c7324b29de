/* Waits in known ways, and prints what it measured itself: FUNCTION NANOSECONDS COUNT
 * QUEUED, where the last is the part of that time in which it could run but had no CPU.
 * Usage: waits kinds|pools|short|pingpong|serial|stuck|hidden|selects [ROUNDS] */
#define _GNU_SOURCE
#include "spin.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <unistd.h>

#define OWN __attribute__((noinline))

enum {
    POOL = 6
};

struct ledger {
    long balance;
    pthread_mutex_t mutex;
} ledger = {0, PTHREAD_MUTEX_INITIALIZER};

static pthread_mutex_t pool_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static int is_over, rounds, there[2], back[2];

struct tally {
    long long ns, count, queued_ns;
};

static long long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long off_cpu(void) {
    return now(CLOCK_MONOTONIC) - now(CLOCK_THREAD_CPUTIME_ID);
}

static long long queued(void) {
    static __thread int fd;
    char text[80] = "";
    long long ns = 0;
    fd = fd ?: open("/proc/thread-self/schedstat", O_RDONLY);
    if (pread(fd, text, sizeof text - 1, 0) > 0)
        sscanf(text, "%*s %lld", &ns);
    return ns;
}

#define TIMED(tally, statement)                                                                    \
    do {                                                                                           \
        long long queued_before = queued(), before = off_cpu();                                    \
        statement;                                                                                 \
        (tally)->ns += off_cpu() - before;                                                         \
        (tally)->queued_ns += queued() - queued_before;                                            \
        (tally)->count++;                                                                          \
    } while (0)

static void report(const char *name, struct tally tally) {
    printf("%s %lld %lld %lld\n", name, tally.ns, tally.count, tally.queued_ns);
}

static void pass(int fd) {
    if (write(fd, "", 1) != 1)
        abort();
}

SPINNER(compute)

OWN void deposit(struct tally *tally) {
    TIMED(tally, pthread_mutex_lock(&ledger.mutex));
    ledger.balance++;
    pthread_mutex_unlock(&ledger.mutex);
}

OWN void receive(int fd, struct tally *tally) {
    char byte;
    TIMED(tally, if (read(fd, &byte, 1) != 1) abort());
}

OWN void nap(long microseconds, struct tally *tally) {
    TIMED(tally, usleep((useconds_t)microseconds));
}

OWN void doze(long microseconds, struct tally *tally) {
    TIMED(tally, nanosleep(&(struct timespec){0, microseconds * 1000}, NULL));
}

OWN void *await_work(void *unused) {
    pthread_mutex_lock(&pool_mutex);
    while (!is_over)
        pthread_cond_wait(&work, &pool_mutex);
    pthread_mutex_unlock(&pool_mutex);
    return unused;
}

static void *customer(void *unused) {
    struct tally lock = {0}, io = {0};
    for (int i = 0; i < rounds; i++) {
        receive(there[0], &io);
        deposit(&lock);
        pass(back[1]);
    }
    report("deposit", lock);
    report("receive", io);
    return unused;
}

/* One thread waits for a lock and a pipe, the main one sleeps, and a pool has nothing to do. */
static void kinds(void) {
    pthread_t threads[1 + POOL];
    for (int i = 0; i <= POOL; i++)
        pthread_create(&threads[i], NULL, i ? await_work : customer, NULL);
    struct tally naps = {0}, dozes = {0};
    for (int i = 0; i < rounds; i++) {
        doze(20000, &dozes);
        pthread_mutex_lock(&ledger.mutex);
        pass(there[1]);
        nap(60000, &naps);
        pthread_mutex_unlock(&ledger.mutex);
        poll(&(struct pollfd){back[0], POLLIN}, 1, -1);
        if (read(back[0], &(char){0}, 1) != 1)
            abort();
    }
    pthread_mutex_lock(&pool_mutex);
    is_over = 1;
    pthread_cond_broadcast(&work);
    pthread_mutex_unlock(&pool_mutex);
    for (int i = 0; i <= POOL; i++)
        pthread_join(threads[i], NULL);
    report("nap", naps);
    report("doze", dozes);
}

OWN void *await_message(void *pipe_ends) {
    return read(*(int *)pipe_ends, &(char){0}, 1) ? NULL : pipe_ends;
}

OWN void *await_token(void *tokens) {
    return sem_wait(tokens) ? NULL : tokens;
}

OWN void *look_for_work(void *unused) {
    while (!__atomic_load_n(&is_over, __ATOMIC_RELAXED))
        usleep(50000);
    return unused;
}

/* Three more pools, which idle in calls that could as well hold a thread up. */
static void pools(void) {
    static int messages[2];
    static sem_t tokens;
    if (pipe(messages) || sem_init(&tokens, 0, 0))
        abort();
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, await_message, messages);
        pthread_create(&thread, NULL, await_token, &tokens);
        pthread_create(&thread, NULL, look_for_work, NULL);
    }
    if (rounds)
        kinds();
    else
        nap(200000, &(struct tally){0});
}

/* Two places whose waits are both shorter than the time between polls. */
static void short_waits(void) {
    struct tally naps = {0}, dozes = {0}, whole = {0};
    TIMED(&whole, for (int i = 0; i < rounds; i++) {
        nap(500, &naps);
        doze(100, &dozes);
    });
    report("whole", whole);
    report("nap", naps);
    report("doze", dozes);
}

static void *echo(void *tally) {
    for (int i = 0; i < rounds; i++) {
        char byte;
        if (read(there[0], &byte, 1) != 1)
            abort();
        pass(back[1]);
    }
    return tally;
}

static void *serve(void *tally) {
    for (int i = 0; i < rounds; i++) {
        char byte;
        pass(there[1]);
        if (read(back[0], &byte, 1) != 1)
            abort();
    }
    return tally;
}

static void pingpong(void) {
    pthread_t thread;
    struct tally all = {0};
    pthread_create(&thread, NULL, echo, NULL);
    TIMED(&all, serve(NULL));
    pthread_join(thread, NULL);
    report("serve", all);
}

static void serial(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, await_work, NULL);
    compute(0.4);
}

static void *blocked_for_good(void *unused) {
    deposit(&(struct tally){0});
    return unused;
}

/* Both threads block for good. */
static void stuck(void) {
    pthread_t thread;
    pthread_mutex_lock(&ledger.mutex);
    pthread_create(&thread, NULL, blocked_for_good, NULL);
    puts("ready");
    fflush(stdout);
    receive(there[0], &(struct tally){0});
}

static void hidden(void) {
    prctl(PR_SET_DUMPABLE, 0);
    nap(300000, &(struct tally){0});
}

OWN void sleep_in_select(struct tally *tally) {
    TIMED(tally, select(0, NULL, NULL, NULL, &(struct timeval){0, 30000}));
}

OWN void sleep_in_poll(struct tally *tally) {
    TIMED(tally, poll(NULL, 0, 30));
}

OWN void await_input(struct tally *tally) {
    TIMED(tally, poll(&(struct pollfd){there[0], POLLIN}, 1, 30));
}

static void selects(void) {
    struct tally tally = {0};
    for (int i = 0; i < rounds; i++) {
        sleep_in_select(&tally);
        sleep_in_poll(&tally);
        await_input(&tally);
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"kinds", kinds},   {"short", short_waits}, {"pingpong", pingpong},
                 {"serial", serial}, {"stuck", stuck},       {"hidden", hidden},
                 {"pools", pools},   {"selects", selects}};
    rounds = argc > 2 ? atoi(argv[2]) : 10;
    if (argc < 2 || pipe(there) || pipe(back))
        return 2;
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            modes[i].run();
}
