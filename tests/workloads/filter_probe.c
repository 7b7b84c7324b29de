/* Looks at what the task filter lets into a ring, before the recorder could drop anything. Two
 * families of short processes and threads take turns, so that each reuses the other's tasks in the
 * kernel. Prints the samples of the member's family, and of anyone else. For the guest only. */
#include "collect/bpf/task_filter.h"
#include "spin.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CPUS = 2,
    RING = 1 << 18,
    CHILDREN = 40,
};

struct record {
    struct perf_event_header header;
    uint32_t pid, tid;
};

SPINNER(work)

static void *in_thread(void *unused) {
    work(0.003);
    return NULL;
}

static pid_t start_family(pid_t *pids) {
    pid_t head = fork();
    if (head) {
        waitpid(head, NULL, WUNTRACED);
        return pids[CHILDREN] = head;
    }
    raise(SIGSTOP);
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork();
        if (!child) {
            pthread_t thread;
            pthread_create(&thread, NULL, in_thread, NULL);
            work(0.003);
            _exit(pthread_join(thread, NULL));
        }
        pids[i] = child;
        waitpid(child, NULL, 0);
    }
    _exit(0);
}

static struct perf_event_mmap_page *open_ring(const struct task_filter *filter, int cpu) {
    struct perf_event_attr attr = {
        PERF_TYPE_SOFTWARE, sizeof attr,   PERF_COUNT_SW_CPU_CLOCK, .sample_period = 2000000,
        PERF_SAMPLE_TID,    .disabled = 1, .exclude_kernel = 1};
    int fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);
    void *ring = mmap(NULL, getpagesize() + RING, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED || task_filter_apply(filter, fd) || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
        _exit(1);
    return ring;
}

int main(void) {
    pid_t *members = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct task_filter *filter;
    struct error *err = task_filter_open(true, &filter);
    if (err)
        return fprintf(stderr, "%s\n", err->message), 1;
    pid_t member = start_family(members), stranger = start_family(members + CHILDREN + 1);
    task_filter_add(filter, member);
    struct perf_event_mmap_page *rings[CPUS] = {open_ring(filter, 0), open_ring(filter, 1)};
    kill(member, SIGCONT);
    kill(stranger, SIGCONT);
    while (wait(NULL) > 0)
        ;
    int ours = 0, others = 0;
    for (int cpu = 0; cpu < CPUS; cpu++) {
        for (uint64_t at = 0; at < rings[cpu]->data_head;) {
            const struct record *record = (void *)((char *)rings[cpu] + getpagesize() + at);
            bool is_ours = false;
            for (int i = 0; i <= CHILDREN; i++)
                is_ours |= record->pid == (uint32_t)members[i];
            *(is_ours ? &ours : &others) += record->header.type == PERF_RECORD_SAMPLE;
            at += record->header.size;
        }
    }
    printf("%d %d\n", ours, others);
    return 0;
}
