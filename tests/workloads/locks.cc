// Locks with a planted holder and with decoys. Two clients do a fixed number of rounds in
// `serve`, each of which takes the lock for a moment. A janitor holds it for long, in a function
// whose name begins with `hold_`. A decoy does just what the janitor does, but without the lock.
// A client goes on past its rounds until the janitor has held it up a few times.
// Usage: locks CASE[,CASE...] [ROUNDS [fixed]]; when fixed, the janitor takes another lock.
// It prints the time that each case took.
#include "spin.h"

#include <atomic>
#include <barrier>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <functional>
#include <mutex>
#include <semaphore.h>
#include <shared_mutex>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <utility>
#include <vector>

#define OWN extern "C" __attribute__((noipa))
#define KEEP_FRAME __asm__ volatile("")

constexpr int HOLD_US = 20000, PAUSE_US = 10000, ROUND_US = 1000, LEAST_WAITS = 3;

struct Account {
    long balance[3];
    std::mutex guard;
};

struct Shard {
    long count;
    pthread_mutex_t mutex;
};

// Made of a condition variable, and with nothing in its names to say what it is.
struct Turnstile {
    std::mutex mutex;
    std::condition_variable changed;
    bool is_taken = false;
};

struct Shared {
    pthread_mutex_t mutex[2];
    sem_t token[2];
    std::atomic<bool> is_over;
};

// Of each pair, the clients take the first.
pthread_mutex_t table_mutex[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
std::shared_mutex index_mutex[2];
Turnstile turnstile[2];
Account *accounts[2];
Shard *shard, *spare_shard;
Shared *shared;
static int rounds = 200, janitors = 0;
static char lock_path[2][32];

static inline __attribute__((always_inline)) void compute(int microseconds) {
    for (double end = thread_seconds() + microseconds / 1e6; thread_seconds() < end;)
        for (int i = 0; i < 20000; i++)
            KEEP_FRAME;
}

OWN void checksum(int microseconds) {
    compute(microseconds);
}

OWN void pass_through(Turnstile *gate) {
    std::unique_lock held(gate->mutex);
    gate->changed.wait(held, [&] { return !gate->is_taken; });
    gate->is_taken = true;
}

OWN void leave(Turnstile *gate) {
    std::lock_guard held(gate->mutex);
    gate->is_taken = false;
    gate->changed.notify_one();
}

OWN Account *open_account() {
    Account *account = new Account();
    KEEP_FRAME;
    return account;
}

#define HOLDER(name, take, work, release)                                                          \
    OWN void name() {                                                                              \
        take;                                                                                      \
        work;                                                                                      \
        release;                                                                                   \
        KEEP_FRAME;                                                                                \
    }
#define MUTEX_HOLDER(name, mutex, work)                                                            \
    HOLDER(name, pthread_mutex_lock(mutex), work, pthread_mutex_unlock(mutex))
#define FILE_HOLDER(name, path, work)                                                              \
    HOLDER(name, int fd = open(path, O_RDONLY); flock(fd, LOCK_EX), work, close(fd))

MUTEX_HOLDER(read_table, &table_mutex[0], )
MUTEX_HOLDER(hold_asleep, &table_mutex[janitors], usleep(HOLD_US))
MUTEX_HOLDER(hold_computing, &table_mutex[janitors], compute(HOLD_US))
MUTEX_HOLDER(hold_in_helper, &table_mutex[janitors], checksum(HOLD_US))
MUTEX_HOLDER(read_shard, &shard->mutex, )
MUTEX_HOLDER(hold_shard, &(janitors ? spare_shard : shard)->mutex, usleep(HOLD_US))
MUTEX_HOLDER(read_shared, &shared->mutex[0], )
MUTEX_HOLDER(hold_shared, &shared->mutex[janitors], usleep(HOLD_US))
HOLDER(read_index, index_mutex[0].lock_shared(), , index_mutex[0].unlock_shared())
HOLDER(hold_index, index_mutex[janitors].lock(), usleep(HOLD_US), index_mutex[janitors].unlock())
HOLDER(read_token, sem_wait(&shared->token[0]), , sem_post(&shared->token[0]))
HOLDER(hold_token, sem_wait(&shared->token[janitors]), usleep(HOLD_US), sem_post(&shared->token[janitors]))
HOLDER(read_account, Account *account = accounts[0]; account->guard.lock(), , account->guard.unlock())
HOLDER(hold_account, accounts[janitors]->guard.lock(), compute(HOLD_US), accounts[janitors]->guard.unlock())
FILE_HOLDER(read_file, lock_path[0], )
FILE_HOLDER(hold_file, lock_path[janitors], usleep(HOLD_US))
HOLDER(decoy_asleep, , usleep(HOLD_US + 1700), )
HOLDER(decoy_computing, , compute(HOLD_US + 1700), )
HOLDER(decoy_in_helper, , checksum(HOLD_US + 1700), )

struct Case {
    const char *name;
    void (*read)(), (*hold)(), (*decoy)();
    bool forks;
};

static const Case cases[] = {
    {"asleep", read_table, hold_asleep, decoy_asleep},
    {"computing", read_table, hold_computing, decoy_computing},
    {"in_helper", read_table, hold_in_helper, decoy_in_helper},
    {"shard", read_shard, hold_shard, decoy_asleep},
    {"account", read_account, hold_account, decoy_computing},
    {"index", read_index, hold_index, decoy_asleep},
    {"shared", read_shared, hold_shared, decoy_asleep, true},
    {"token", read_token, hold_token, decoy_asleep, true},
    {"file", read_file, hold_file, decoy_asleep, true},
};

static long times_blocked() {
    rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

OWN void serve(const Case *planted) {
    using namespace std::chrono;
    for (int i = 0, waits = 0; i < rounds || (!janitors && waits < LEAST_WAITS); i++) {
        long blocked = times_blocked();
        auto began = steady_clock::now();
        planted->read();
        waits += steady_clock::now() - began > microseconds(HOLD_US / 4) && times_blocked() > blocked;
        usleep(ROUND_US);
    }
}

OWN void repeat(void (*work)()) {
    while (!shared->is_over) {
        usleep(PAUSE_US);
        work();
    }
}

// Gives what waits for its end.
static std::function<void()> start(bool forks, std::function<void()> work) {
    if (!forks)
        return [thread = new std::thread(work)] { thread->join(); };
    pid_t child = fork();
    if (!child) {
        work();
        _exit(0);
    }
    return [child] { waitpid(child, nullptr, 0); };
}

static void run(const Case &planted) {
    shared->is_over = false;
    auto janitor = start(planted.forks, [&] { repeat(planted.hold); });
    auto decoy = start(planted.forks, [&] { repeat(planted.decoy); });
    auto first = start(planted.forks, [&] { serve(&planted); });
    auto second = start(planted.forks, [&] { serve(&planted); });
    first();
    second();
    shared->is_over = true;
    janitor();
    decoy();
}

static void in_threads(int count, std::function<void(int)> work) {
    std::vector<std::jthread> threads;
    for (int i = 0; i < count; i++)
        threads.emplace_back(work, i);
}

// What follows has no janitor, and tries how waits are told apart.

HOLDER(hold_turnstile, pass_through(turnstile), usleep(3000), leave(turnstile))

OWN void lock_free_pop(Turnstile *queue) {
    std::unique_lock held(queue->mutex);
    queue->changed.wait(held, [&] { return queue->is_taken; });
    queue->is_taken = false;
}

OWN void await_token() {
    sem_wait(&shared->token[1]);
    KEEP_FRAME;
}

OWN void meet_in_libc(pthread_barrier_t *barrier) {
    pthread_barrier_wait(barrier);
    KEEP_FRAME;
}

OWN void meet_in_std(std::barrier<> *barrier) {
    barrier->arrive_and_wait();
    KEEP_FRAME;
}

static void purposes() {
    in_threads(3, [](int) {
        for (int i = 0; i < 12; i++) {
            hold_turnstile();
            usleep(500);
        }
    });
    in_threads(3, [](int thread) {
        for (int i = 0; i < 12; i++) {
            if (thread) {
                thread == 1 ? lock_free_pop(&turnstile[1]) : await_token();
                continue;
            }
            for (bool was_taken = true; was_taken;) {
                usleep(4000);
                std::lock_guard held(turnstile[1].mutex);
                was_taken = std::exchange(turnstile[1].is_taken, true);
            }
            turnstile[1].changed.notify_one();
            sem_post(&shared->token[1]);
        }
    });
    pthread_barrier_t of_libc;
    pthread_barrier_init(&of_libc, nullptr, 3);
    std::barrier<> of_std(3);
    in_threads(3, [&](int thread) {
        for (int i = 0; i < 8; i++) {
            usleep(thread == i % 3 ? 30000 : 0);
            i < 4 ? meet_in_libc(&of_libc) : meet_in_std(&of_std);
        }
    });
}

// Turns of some tens of microseconds, and more time outside the lock than inside.
MUTEX_HOLDER(hold_briefly, &table_mutex[0], for (int i = 0; i < 60000; i++) KEEP_FRAME)
HOLDER(decoy_briefly, , for (int i = 0; i < 90000; i++) KEEP_FRAME, )

static void brief() {
    in_threads(3, [](int) {
        for (int i = 0; i < 20 * rounds; i++) {
            hold_briefly();
            decoy_briefly();
        }
    });
}

// The elapsed time is that of `fetch` and then `decode`, while `background` has most CPU time.
HOLDER(fetch, , usleep(600 * rounds), )
HOLDER(decode, , compute(100 * rounds), )
HOLDER(background, , compute(1000 * rounds), )

static void stages() {
    std::jthread hottest(background);
    sem_t fetched, decoded;
    sem_init(&fetched, 0, 0);
    sem_init(&decoded, 0, 0);
    in_threads(2, [&](int thread) {
        for (int i = 0; i < 6; i++) {
            thread ? (void)sem_wait(&fetched) : fetch();
            thread ? decode() : (void)sem_post(&fetched);
            thread ? sem_post(&decoded) : sem_wait(&decoded);
        }
    });
}

static void set_up() {
    shared = (Shared *)mmap(nullptr, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t across;
    pthread_mutexattr_init(&across);
    pthread_mutexattr_setpshared(&across, PTHREAD_PROCESS_SHARED);
    for (int i = 0; i < 2; i++) {
        pthread_mutex_init(&shared->mutex[i], &across);
        sem_init(&shared->token[i], 1, 1);
        accounts[i] = open_account();
        snprintf(lock_path[i], sizeof lock_path[i], "/proc/self/fd/%d", memfd_create("lock", 0));
    }
    shard = (Shard *)calloc(1, sizeof *shard);
    spare_shard = (Shard *)calloc(1, sizeof *shard);
}

int main(int argc, char **argv) {
    rounds = argc > 2 ? atoi(argv[2]) : rounds;
    janitors = argc > 3;
    set_up();
    for (char *rest = argv[1], *name; (name = strsep(&rest, ","));) {
        auto began = std::chrono::steady_clock::now();
        for (const Case &planted : cases)
            if (strcmp(name, planted.name) == 0)
                run(planted);
        if (strcmp(name, "purposes") == 0)
            purposes();
        if (strcmp(name, "brief") == 0)
            brief();
        if (strcmp(name, "stages") == 0)
            stages();
        printf("%s %.6f\n", name, std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
        fflush(stdout);
    }
}
