/* A server of which one request in a thousand is slow, and other uses of scorch.h.
 *
 * Usage: marked cpu|sleep|many|overflow [COUNT]
 *        marked pauses|faults|sandbox|fork|orphan|lasting
 * For the first two it prints how long the longest request took by its own clock. */
#include "spin.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <scorch.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

NOINLINE void compute(double seconds) {
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        for (volatile int i = 0; i < 2000; i++) {
        }
}

#define STEP(name, ...)                                                                            \
    NOINLINE void name(void) {                                                                     \
        __VA_ARGS__;                                                                               \
        __asm__ volatile(""); /* not a tail call */                                                \
    }

STEP(parse, compute(30e-6))
STEP(answer, compute(30e-6))
STEP(rebuild_index, compute(0.05))
STEP(flush_log, usleep(50000))
STEP(unwanted, compute(300e-6))
STEP(wanted, compute(300e-6))
STEP(before, compute(0.05))

static void serve(void (*slow_step)(void), int count) {
    double longest = 0;
    scorch_mark("ready");
    for (int i = 1; i <= count; i++) {
        double start = now();
        scorch_region_begin("request");
        scorch_region_begin("parse");
        parse();
        scorch_region_end();
        if (i % 1000 == 0)
            slow_step();
        answer();
        scorch_region_end();
        double taken = now() - start;
        longest = taken > longest ? taken : longest;
    }
    printf("%.0f\n", longest * 1e9);
}

/* The turns are far shorter than the recorder could follow by switching its events. */
static void pause_often(void) {
    scorch_pause();
    before();
    for (int i = 0; i < 400; i++) {
        scorch_resume();
        scorch_region_begin("wanted");
        wanted();
        scorch_region_end();
        scorch_pause();
        scorch_region_begin("unwanted");
        unwanted();
        scorch_region_end();
    }
}

static void misuse(void) {
    scorch_region_end();
    for (int i = 0; i < 300; i++)
        scorch_region_begin("deep");
    for (int i = 0; i < 300; i++)
        scorch_region_end();
    char name[400];
    memset(name, 'x', sizeof name - 1);
    name[sizeof name - 1] = '\0';
    scorch_region_begin(name);
    scorch_region_end();
    scorch_region_begin("=\033[31m<b>\n");
    scorch_region_end();
    scorch_region_begin("left open");
    for (int i = 0; i < 70000; i++) {
        snprintf(name, sizeof name, "id %d", i);
        scorch_region_begin(name);
        scorch_region_end();
    }
    compute(0.01);
}

/* Prints the CPU time of one beginning and end, in nanoseconds. */
static void repeat(long count) {
    double start = thread_seconds();
    for (long i = 0; i < count; i++) {
        scorch_region_begin("step");
        scorch_region_end();
    }
    printf("%.2f\n", (thread_seconds() - start) * 1e9 / (double)count);
}

/* The recorder is stopped meanwhile, so the channel fills. */
static void overflow(long count) {
    scorch_region_begin("all");
    kill(getppid(), SIGSTOP);
    repeat(count);
    kill(getppid(), SIGCONT);
    while (scorch_process_1_.channel &&
           scorch_process_1_.channel->taken == scorch_process_1_.channel->offered)
        usleep(1000);
    scorch_region_end();
}

/* Any system call but exit_group ends the program. */
static void run_in_sandbox(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
    for (int i = 0; i < 1000; i++) {
        scorch_region_begin("jailed");
        scorch_region_end();
    }
    _exit(0);
}

static void *work_in_thread(void *name) {
    for (int i = 0; i < 1000; i++) {
        scorch_region_begin(name);
        scorch_region_end();
    }
    return NULL;
}

static void fork_within_a_region(void) {
    scorch_region_begin("parent");
    pid_t child = fork();
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, work_in_thread, child ? "in parent" : "in child");
    work_in_thread(child ? "in parent" : "in child");
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    waitpid(child, NULL, 0);
    scorch_region_end();
}

/* Kills the recorder after a while, and says whether the calls have turned themselves off. */
static void outlive_the_recorder(void) {
    pid_t recorder = getppid();
    scorch_region_begin("long");
    getchar();
    kill(recorder, SIGKILL);
    while (getppid() == recorder)
        usleep(1000);
    work_in_thread("orphan");
    puts(scorch_process_1_.channel ? "on" : "off");
}

static void last_long(void) {
    scorch_region_begin("long");
    for (int i = 0; i < 12; i++) {
        scorch_region_begin("short");
        usleep(100000);
        compute(0.002);
        scorch_region_end();
    }
    scorch_region_end();
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int count = argc > 2 ? atoi(argv[2]) : 3000;
    if (strcmp(mode, "cpu") == 0 || strcmp(mode, "sleep") == 0)
        serve(*mode == 'c' ? rebuild_index : flush_log, count);
    else if (strcmp(mode, "pauses") == 0)
        pause_often();
    else if (strcmp(mode, "faults") == 0)
        misuse();
    else if (strcmp(mode, "many") == 0)
        repeat(count);
    else if (strcmp(mode, "overflow") == 0)
        overflow(count);
    else if (strcmp(mode, "sandbox") == 0)
        run_in_sandbox();
    else if (strcmp(mode, "fork") == 0)
        fork_within_a_region();
    else if (strcmp(mode, "orphan") == 0)
        outlive_the_recorder();
    else if (strcmp(mode, "lasting") == 0)
        last_long();
    return 0;
}
