/* Allocates known amounts at known sites. Its argument chooses a hardship. */
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define SITE extern "C" __attribute__((noinline))

static void *keep(void *block) {
    asm volatile("" : "+r"(block) : : "memory");
    return block;
}

SITE void churn(long count) {
    while (count--)
        free(keep(malloc(100)));
    keep(nullptr);
}

SITE void hoard() {
    void *volatile blocks[50];
    for (auto &block : blocks)
        block = calloc(10, 1000);
    for (auto &block : blocks)
        free(block);
}

SITE void with_new() {
    delete[] static_cast<char *>(keep(new char[7000]));
}

SITE void with_mmap() {
    munmap(mmap(nullptr, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 20);
    keep(nullptr);
}

SITE void *helper(size_t size) {
    return keep(aligned_alloc(64, size));
}

SITE void first_caller() {
    free(helper(6400));
}

SITE void second_caller() {
    free(helper(12800));
}

SITE void in_child() {
    keep(malloc(4321));
}

int main(int count, char **words) {
    const char *hardship = count > 1 ? words[1] : "";
    for (int fd = 3; fd < 256; fd++)
        close(fd);
    if (!strcmp(hardship, "stop")) {
        kill(getppid(), SIGSTOP);
        churn(1500000);
        kill(getppid(), SIGCONT);
    }
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++)
        threads.emplace_back(churn, 25000);
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    wait(nullptr);
    for (auto &thread : threads)
        thread.join();
    hoard();
    with_new();
    with_mmap();
    first_caller();
    second_caller();
    try {
        keep(operator new(size_t(1) << 60));
    } catch (const std::bad_alloc &) {
        puts("done");
    }
}
