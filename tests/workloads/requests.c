/* A server whose time is known request by request.
 *   requests computes|sleeps COUNT   one request in 1,000 is slow, on the CPU or off it
 *   requests phases COUNT            short waits in two functions by turns
 *   requests replies COUNT           a client and a server that does a little for each request
 *   requests crowd THREADS           each thread sleeps a few times
 * The first two print when each slow request began and ended, in nanoseconds of the day. */
#define _GNU_SOURCE
#include "spin.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define OWN __attribute__((noipa))
#define KEEP_FRAME __asm__ volatile("")

enum {
    RARITY = 1000,
    SLOW_US = 30000,
};

static int sockets[2];
static void (*slow_path)(void);

static long long time_of_day(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void timed(void (*work)(void)) {
    long long began = time_of_day();
    work();
    printf("%lld %lld\n", began, time_of_day());
}

OWN void work(void) {
    for (int i = 0; i < 60000; i++)
        KEEP_FRAME;
}

OWN void rebuild_index(void) {
    for (double end = thread_seconds() + SLOW_US / 1e6; thread_seconds() < end;)
        for (int i = 0; i < 200000; i++)
            KEEP_FRAME;
}

OWN void sync_journal(void) {
    usleep(SLOW_US);
    KEEP_FRAME;
}

OWN void *serve(void *unused) {
    char byte;
    for (long count = 0; poll(&(struct pollfd){sockets[1], POLLIN}, 1, -1) && read(sockets[1], &byte, 1) == 1; count++) {
        work();
        if (slow_path && count % RARITY == RARITY / 2)
            timed(slow_path);
        if (write(sockets[1], &byte, 1) != 1)
            abort();
    }
    return unused;
}

/* The client is idle while it awaits a reply, and so is the server between requests. */
OWN void ask(int count, useconds_t pause) {
    pthread_t server;
    char byte = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) || pthread_create(&server, NULL, serve, NULL))
        abort();
    for (int i = 0; i < count; i++) {
        if (write(sockets[0], &byte, 1) != 1 || poll(&(struct pollfd){sockets[0], POLLIN}, 1, -1) != 1 ||
            read(sockets[0], &byte, 1) != 1)
            abort();
        if (pause)
            usleep(pause);
    }
    close(sockets[0]);
    pthread_join(server, NULL);
}

OWN void cache_get(void) {
    usleep(300);
    KEEP_FRAME;
}

OWN void n_plus_one(void) {
    for (int i = 0; i < 80; i++)
        usleep(300);
}

OWN void *doze(void *seed) {
    for (long i = 0; i < 5; i++)
        usleep((useconds_t)(100000 + ((long)seed * 7919 + i * 104729) % 200000));
    return NULL;
}

static void crowd(long count) {
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], &small, doze, (void *)i))
            abort();
    while (count--)
        pthread_join(threads[count], NULL);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    int count = atoi(argv[2]);
    slow_path = !strcmp(argv[1], "computes") ? rebuild_index : !strcmp(argv[1], "sleeps") ? sync_journal : NULL;
    if (slow_path || !strcmp(argv[1], "replies"))
        ask(count, slow_path ? 20 : 0);
    if (!strcmp(argv[1], "crowd"))
        crowd(count);
    for (int phase = 0; !strcmp(argv[1], "phases") && phase <= count; phase++) {
        for (int i = 0; i < 150 + 37 * phase; i++)
            cache_get();
        if (phase < count)
            timed(n_plus_one);
    }
}
