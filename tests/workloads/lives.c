/* The ways in which threads and processes come and go. Usage: lives WAY SECONDS [ARGUMENT...]
 * Each busy function runs for SECONDS of CPU time. */
#define _GNU_SOURCE
#include "spin.h"

#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

SPINNER(in_main)
SPINNER(in_thread)
SPINNER(in_child)
SPINNER(before_rename)
SPINNER(after_rename)

static double seconds;
static char **arguments;
static volatile sig_atomic_t signals_seen;

static void say(const char *word) {
    puts(word);
    fflush(stdout);
}

static void *thread_main(void *name) {
    prctl(PR_SET_NAME, name);
    in_thread(seconds);
    return NULL;
}

static pthread_t start_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) != 0)
        abort();
    return thread;
}

static void plain(void) {
    say("ready");
    in_main(seconds);
    say("done");
}

static void family(void) {
    pid_t child = fork();
    if (child == 0) {
        in_child(seconds);
        _exit(0);
    }
    pthread_t thread = start_thread(thread_main, "worker");
    say("ready");
    in_main(seconds);
    pthread_join(thread, NULL);
    waitpid(child, NULL, 0);
}

/* Does nothing until it reads a byte, so that all its work comes after an attach. */
static void family_on_cue(void) {
    say("waiting");
    if (getchar() != EOF)
        family();
}

static void renames(void) {
    prctl(PR_SET_NAME, "first");
    before_rename(seconds);
    prctl(PR_SET_NAME, "second");
    after_rename(seconds);
}

static void *exec_from_thread(void *unused) {
    execv(arguments[0], arguments);
    abort();
}

static void execs(void) {
    in_main(seconds);
    pthread_join(start_thread(exec_from_thread, NULL), NULL);
}

static void *load_plugins(void *unused) {
    for (char **path = arguments; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        void (*run)(double) = library ? (void (*)(double))dlsym(library, "run_plugin") : NULL;
        if (!run)
            abort();
        printf("%p\n", (void *)run);
        run(seconds);
        dlclose(library);
    }
    return NULL;
}

static void plugins(void) {
    load_plugins(NULL);
}

static void *outlive_main(void *main_thread) {
    pthread_join(*(pthread_t *)main_thread, NULL);
    say("ready");
    in_thread(seconds);
    return load_plugins(NULL);
}

static void main_exits(void) {
    static pthread_t main_thread;
    main_thread = pthread_self();
    start_thread(outlive_main, &main_thread);
    pthread_exit(NULL);
}

static void crashes(void) {
    in_main(seconds);
    raise(SIGSEGV);
}

static void runs_from_memory(void) {
    int memory = memfd_create("unnamed", MFD_CLOEXEC), file = open(arguments[0], O_RDONLY);
    while (sendfile(memory, file, NULL, 1 << 20) > 0)
        ;
    fexecve(memory, arguments, environ);
    abort();
}

/* As much time in the kernel as in user code. */
static void calls_kernel(void) {
    static char bytes[16 << 20]; /* so that reading the clock is a negligible part */
    int zeros = open("/dev/zero", O_RDONLY);
    in_main(seconds);
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        if (read(zeros, bytes, sizeof bytes) < 0)
            abort();
}

/* The arguments are its size, and the distance between the bytes that are touched. */
static void uses_stack(void) {
    int size = atoi(arguments[0]), step = atoi(arguments[1]);
    if (arguments[2]) /* seconds before the frame grows */
        in_main(atof(arguments[2]));
    volatile char *room = alloca((size_t)size);
    for (int i = 0; i < size; i += step)
        room[i] = 1;
    in_main(seconds);
    room[0] = 0;
}

static void count_signal(int number) {
    signals_seen++;
}

/* Exits with 40 + the number of signals, having left time for a second copy to arrive. */
static void counts_signals(void) {
    signal(SIGINT, count_signal);
    signal(SIGTERM, count_signal);
    in_main(seconds);
    say("ready");
    while (!signals_seen)
        usleep(1000);
    in_main(seconds);
    exit(40 + signals_seen);
}

static void *brief_thread(void *unused) {
    in_thread(0.004);
    return NULL;
}

static void churns(void) {
    say("ready");
    for (;;)
        pthread_join(start_thread(brief_thread, NULL), NULL);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {
        {"plain", plain},
        {"family", family},
        {"family-on-cue", family_on_cue},
        {"renames", renames},
        {"execs", execs},
        {"plugins", plugins},
        {"main-exits", main_exits},
        {"crashes", crashes},
        {"runs-from-memory", runs_from_memory},
        {"calls-kernel", calls_kernel},
        {"uses-stack", uses_stack},
        {"counts-signals", counts_signals},
        {"churns", churns},
    };
    for (size_t i = 0; argc > 2 && i < sizeof ways / sizeof ways[0]; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            seconds = atof(argv[2]);
            arguments = argv + 3;
            ways[i].run();
            return 0;
        }
    }
    return 2;
}
