#include "collect/sampler/preempters.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "collect/sampler/overcount.h"
#include "machine/system.h"

#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The least that the scheduler takes. The shorter the slice, the surer the preemption. */
#define SLICE (100 * MICROSECOND)

enum {
    WAKING_SIGNAL = SIGURG, /* does not queue, and harms no thread that gets it by mistake */
    STACK_SIZE = 256 << 10,
};

struct preempter {
    struct preempters *all;
    uint32_t cpu;
    pthread_t thread;
    pid_t tid;
    sem_t has_started;
    bool is_pinned, should_wake_recorder;
    struct order order; /* of this CPU's ring alone, with a tail of its own; it frees no room */
    struct snapshot_queue *queue;
};

struct preempters {
    struct sampler *sampler;
    struct snapshots *snapshots;
    struct map by_cpu;
    struct overcount overcount;
    int wake_fd;
    bool is_on, has_failed;
    _Atomic bool is_closing;

    pthread_mutex_t lock;
    struct map attrs; /* by the id of an event; changed under the lock */
};

struct preempters *preempters_new(struct sampler *sampler, struct snapshots *snapshots) {
    struct preempters *all = memory_new(1, sizeof *all);
    *all = (struct preempters){.sampler = sampler, .snapshots = snapshots, .wake_fd = -1};
    pthread_mutex_init(&all->lock, NULL);
    return all;
}

static void preempter_free(struct preempter *preempter) {
    order_free(&preempter->order);
    sem_destroy(&preempter->has_started);
    free(preempter);
}

void preempters_free(struct preempters *all) {
    if (!all)
        return;
    all->is_closing = true;
    for (struct map_entry *entry = NULL; (entry = map_next(&all->by_cpu, entry));) {
        struct preempter *preempter = entry->pointer;
        pthread_kill(preempter->thread, WAKING_SIGNAL);
        pthread_join(preempter->thread, NULL);
        preempter_free(preempter);
    }
    map_free(&all->by_cpu);
    map_free(&all->attrs);
    overcount_free(&all->overcount);
    file_close(&all->wake_fd);
    pthread_mutex_destroy(&all->lock);
    free(all);
}

static void take_record(void *context, const struct ordered_record *record) {
    struct preempter *preempter = context;
    struct preempters *all = preempter->all;
    if (perf_record_header(record->bytes).type != PERF_RECORD_SAMPLE)
        return;
    pthread_mutex_lock(&all->lock);
    const struct perf_event_attr *attr = map_pointer(&all->attrs, record->event_id);
    pthread_mutex_unlock(&all->lock);
    struct perf_sample sample;
    if (attr && perf_parse_sample(record->bytes, attr, &sample))
        preempter->should_wake_recorder |=
            snapshot_queue_take(preempter->queue, &sample, preempter->is_pinned);
}

static void read_ring(struct preempter *preempter) {
    struct ring *ring = &preempter->order.rings.items[0];
    /* The recorder frees room without regard to this reader, so what is far behind may be gone. */
    size_t unread = order_most_filled(&preempter->order, 1);
    if (unread > ring->size / 2)
        ring->tail += unread;
    order_drain(&preempter->order, take_record, preempter);
    preempter->order.unwrapped_in_use = 0;

    uint64_t freed = __atomic_load_n(&ring->control->data_tail, __ATOMIC_RELAXED);
    if (preempter->should_wake_recorder ||
        (int32_t)(ring->tail - freed) >= (int32_t)ring_wake_bytes(ring->size))
        eventfd_write(preempter->all->wake_fd, 1);
    preempter->should_wake_recorder = false;
}

static bool pin_to_cpu(uint32_t cpu) {
    AUTO_FREE cpu_set_t *set = memory_new(1, CPU_ALLOC_SIZE(cpu + 1));
    CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), set);
    return sched_setaffinity(0, CPU_ALLOC_SIZE(cpu + 1), set) == 0;
}

static void *serve(void *argument) {
    struct preempter *preempter = argument;
    prctl(PR_SET_NAME, "scorch-preempt", 0, 0, 0);
    preempter->is_pinned = pin_to_cpu(preempter->cpu);
    /* Only root may have this policy, with which the preemption is certain. */
    if (pthread_setschedparam(pthread_self(), SCHED_FIFO,
                              &(struct sched_param){.sched_priority = 1}) != 0)
        system_ask_for_slice(SLICE);
    preempter->tid = (pid_t)syscall(SYS_gettid);
    sem_post(&preempter->has_started);

    sigset_t waking;
    sigemptyset(&waking);
    sigaddset(&waking, WAKING_SIGNAL);
    while (!preempter->all->is_closing) {
        sigwaitinfo(&waking, NULL);
        snapshot_queue_count_waking(preempter->queue);
        read_ring(preempter);
    }
    return NULL;
}

static bool start_preempter(struct preempters *all, size_t cpu_index) {
    const struct order *rings = &all->sampler->rings.order;
    struct preempter *preempter = memory_new(1, sizeof *preempter);
    *preempter = (struct preempter){
        .all = all,
        .cpu = all->sampler->cpus.items[cpu_index],
        .order = {.holds_room = true, .samples_have_address = rings->samples_have_address},
    };
    vec_push(&preempter->order.rings, rings->rings.items[cpu_index]);
    preempter->queue = snapshots_add_queue(all->snapshots, preempter->cpu);
    sem_init(&preempter->has_started, 0, 0);
    if (!thread_start(&preempter->thread, STACK_SIZE, serve, preempter)) {
        preempter_free(preempter);
        return false;
    }
    map_insert(&all->by_cpu, preempter->cpu, NULL)->pointer = preempter;
    while (sem_wait(&preempter->has_started) != 0)
        ;
    return true;
}

/* False if some CPU cannot have one, for want of threads or descriptors. */
static bool start_preempters(struct preempters *all) {
    if (all->wake_fd < 0)
        all->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    for (size_t i = all->by_cpu.len; all->wake_fd >= 0 && i < all->sampler->cpus.len; i++)
        if (!start_preempter(all, i))
            return false;
    return all->wake_fd >= 0;
}

/* NULL for an event whose records have no stack. */
static struct perf_event_attr *attr_of(struct sampler *sampler, const struct open_event *open) {
    if (open->event < sampler->events.len)
        return sampler_attr(sampler, open);
    return open->event == SWITCH_EVENT ? &sampler->switch_attr : NULL;
}

static void learn_event(struct preempters *all, uint64_t id, const struct open_event *open) {
    pthread_mutex_lock(&all->lock);
    map_insert(&all->attrs, id, NULL)->pointer = attr_of(all->sampler, open);
    pthread_mutex_unlock(&all->lock);
}

/* An event that a thread has inherited signals through the descriptor of the first. */
static void set_waking(struct preempters *all, const struct open_event *open) {
    const struct preempter *preempter = map_pointer(&all->by_cpu, open->cpu);
    if (!preempter || !attr_of(all->sampler, open))
        return;
    fcntl(open->fd, F_SETOWN_EX, &(struct f_owner_ex){.type = F_OWNER_TID, .pid = preempter->tid});
    fcntl(open->fd, F_SETSIG, WAKING_SIGNAL);
    fcntl(open->fd, F_SETFL, all->is_on ? O_ASYNC : 0);
}

bool preempters_keep_sample(struct preempters *all, const struct open_event *source,
                            const struct perf_sample *sample, uint64_t weight) {
    return !all->is_on || source->tid || source->event || !sampler_timer_period(all->sampler, 0) ||
           !snapshots_are_watching(all->snapshots, sample->pid) ||
           overcount_keeps(&all->overcount, &all->sampler->dither, sample, weight);
}

int preempters_update(struct preempters *all, uint64_t now) {
    const struct map *events = &all->sampler->by_id;
    overcount_review(&all->overcount, snapshots_now(all->snapshots));
    bool was_on = all->is_on;
    all->is_on = !all->has_failed && snapshots_review_demand(all->snapshots, now);
    if (all->is_on && !start_preempters(all)) {
        all->has_failed = true;
        all->is_on = false;
    }
    if (all->is_on == was_on && (!all->is_on || all->attrs.len == events->len))
        return all->is_on ? all->wake_fd : -1;
    for (struct map_entry *entry = NULL; (entry = map_next(events, entry));) {
        const struct open_event *open = sampler_find(all->sampler, entry->key);
        bool is_new = !map_find(&all->attrs, entry->key);
        if (open && is_new)
            learn_event(all, entry->key, open);
        if (open && (is_new || all->is_on != was_on))
            set_waking(all, open);
    }
    return all->is_on ? all->wake_fd : -1;
}
