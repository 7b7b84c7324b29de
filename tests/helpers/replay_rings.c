/* Plays a large machine to the recorder, on a simulated clock.
 *
 * Usage: replay_rings PREFIX MILLISECONDS CPUS:READERS... -- COMMAND...
 *
 * Samples the command once. Then, for each pair, fills that many rings with those samples and has
 * the recorder drain them into PREFIX.N. 0 readers are as many as it would choose. Prints the CPUs,
 * the readers, the samples taken and lost, and the CPU time of the main thread and of the readers.
 * With 0 milliseconds it plays each sample once, in steps that lose none.
 *
 * Each CPU runs a copy of the sampled process from another point, and ticks at 999 Hz. When all
 * samples have been played a new recording begins, so stacks repeat no more than in the real run.
 * On x86-64 each record is flushed from the caches before it is read. A drain takes the main
 * thread's measured CPU time, plus the readers' divided by their number, plus WAKING for each
 * waking. A sample is lost if its ring is full, and room is free only once a drain has ended.
 *
 * The rings are those of a user who may lock any amount of memory; an ordinary user's would lose
 * samples much sooner. The model leaves out memory on other sockets, readers that wait for a CPU or
 * get uneven shares, a slow disk, processes that start and end, the pauses when the table of stacks
 * doubles, and adapting the pace. Few real CPUs also use fewer caches of rules than many would. */
#include "base/clock.h"
#include "collect/recorder.h"
#include "collect/target/launch.h"
#include "recording/access.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define PERIOD (SECOND / RATE)
#define WAKING (100 * MICROSECOND)

enum {
    RATE = 999,
    CAPTURE_RATE = 5000,
    SAMPLE_LIMIT = 40000,
    BATCH = 1024,
    FIRST_PID = 5000000, /* above any real one */
    PID_AT = 8,          /* in a task's record, and then in a sample */
    SAMPLE_PID_AT = 16,
};

struct kept {
    uint8_t *start; /* without the unused part of a sample's room */
    size_t size;
    uint64_t last_word;
    uint32_t pid;
};

struct capture_log {
    struct sampler sampler;
    VEC(struct kept) samples, tasks;
    struct arena arena;
};

struct cpu {
    struct perf_event_mmap_page control;
    uint8_t *data;
    uint64_t ticks, known_tail;
};

struct machine {
    const struct capture_log *log;
    struct recorder *recorder;
    struct cpu *cpus;
    size_t count, ring_size, readers;
    uint64_t event_id, now, taken, lost, main_ns, readers_ns;
};

static void check(struct error *err) {
    if (err) {
        fprintf(stderr, "replay_rings: %s\n", err->message);
        exit(1);
    }
}

static void keep(void *context, const struct ordered_record *record) {
    struct capture_log *log = context;
    struct span bytes = record->bytes;
    uint32_t type = perf_record_header(bytes).type;
    struct perf_sample sample;
    struct kept kept = {.size = bytes.size - 8};
    memcpy(&kept.last_word, bytes.data + kept.size, 8);
    if (type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM) {
        kept.start = (uint8_t *)arena_copy(&log->arena, bytes.data, kept.size = bytes.size);
        memcpy(&kept.pid, bytes.data + PID_AT, sizeof kept.pid);
        vec_push(&log->tasks, kept);
    } else if (type == PERF_RECORD_SAMPLE && log->samples.len < SAMPLE_LIMIT &&
               perf_parse_sample(bytes, &log->sampler.events.items[0].attr, &sample) &&
               sample.stack.size) {
        kept.size = (size_t)(sample.stack.data - bytes.data) + sample.stack.size;
        kept.start = (uint8_t *)arena_copy(&log->arena, bytes.data, kept.size);
        kept.pid = sample.pid;
        vec_push(&log->samples, kept);
    }
}

/* Keeps the samples of the process that has the middle one. */
static void capture(struct capture_log *log, struct plan plan) {
    plan.frequency = CAPTURE_RATE;
    struct launch launch;
    check(launch_prepare(&launch, plan.command, NULL, true));
    check(sampler_open(&log->sampler, &plan));
    check(sampler_watch(&log->sampler, (uint32_t)launch.pid, WATCH_SAMPLE_AT_EXEC));
    check(launch_release(&launch));
    for (bool has_ended = false; !has_ended; usleep(5000)) {
        has_ended = launch_reap(&launch);
        order_drain(&log->sampler.rings.order, keep, log);
    }
    sampler_close(&log->sampler);
    if (launch_exit_status(&launch) || !log->samples.len)
        check(error_new("the command failed, or gave no samples"));
    uint32_t pid = log->samples.items[log->samples.len / 2].pid;
    size_t count = 0;
    vec_for_each (sample, &log->samples)
        if (sample->pid == pid)
            log->samples.items[count++] = *sample;
    log->samples.len = count;
}

/* The kernel writes on another CPU, so nothing of a record is in the recorder's caches. */
static void put(const struct machine *machine, const struct cpu *cpu, uint64_t at,
                const void *bytes, size_t size) {
    size_t start = at % machine->ring_size, before_end = machine->ring_size - start;
    size_t first = size < before_end ? size : before_end;
    memcpy(cpu->data + start, bytes, first);
    memcpy(cpu->data, (const uint8_t *)bytes + first, size - first);
#ifdef __x86_64__
    for (size_t done = 0; done < size + CACHE_LINE; done += CACHE_LINE)
        __builtin_ia32_clflush(cpu->data + (start + done) % machine->ring_size);
#endif
}

static uint64_t next_tick(const struct machine *machine, size_t number) {
    return machine->cpus[number].ticks * PERIOD + number * PERIOD / machine->count;
}

static void tick(struct machine *machine, size_t number) {
    struct cpu *cpu = &machine->cpus[number];
    size_t all = machine->log->samples.len;
    const struct kept *sample =
        &machine->log->samples.items[(number * all / machine->count + cpu->ticks) % all];
    uint64_t head = cpu->control.data_head, pid = FIRST_PID + number;
    uint64_t fields[] = {pid << 32 | pid, SECOND + next_tick(machine, number), machine->event_id,
                         number};
    size_t size = perf_record_header((struct span){sample->start, sample->size}).size;
    cpu->ticks++;
    if (head + size - cpu->known_tail > machine->ring_size) {
        machine->lost++;
        return;
    }
    memcpy(sample->start + SAMPLE_PID_AT, fields, sizeof fields);
    put(machine, cpu, head, sample->start, sample->size);
    put(machine, cpu, head + size - 8, &sample->last_word, 8);
    cpu->control.data_head += size;
    machine->taken++;
}

/* Room that the recorder frees counts only from the end of that time. */
static void pass_time(struct machine *machine, uint64_t ns) {
    machine->now += ns;
    for (size_t i = 0; i < machine->count; i++) {
        while (next_tick(machine, i) < machine->now)
            tick(machine, i);
        machine->cpus[i].known_tail = machine->cpus[i].control.data_tail;
    }
}

/* Returns how long that would take if each reader had a CPU. */
static uint64_t drain(struct machine *machine) {
    struct recorder *recorder = machine->recorder;
    uint64_t samples = recorder_progress(recorder).samples,
             all_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t main_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    recorder_drain(recorder);
    if (writer_is_full(recorder_writer(recorder)))
        check(writer_flush(recorder_writer(recorder)));
    main_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - main_ns;
    uint64_t readers_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID) - all_ns - main_ns;
    machine->main_ns += main_ns;
    machine->readers_ns += readers_ns;
    uint64_t batches =
        machine->readers > 1 ? (recorder_progress(recorder).samples - samples) / BATCH + 1 : 0;
    return main_ns + readers_ns / machine->readers + batches * 2 * WAKING;
}

/* Once all samples have been seen, a new recording makes their stacks new again. */
static void run(struct machine *machine, uint64_t length, int fd) {
    const struct order *order = &recorder_sampler(machine->recorder)->rings.order;
    for (uint64_t restart = machine->log->samples.len; machine->now < length;) {
        while (order_most_filled(order, machine->count) < ring_wake_bytes(machine->ring_size))
            pass_time(machine, WAKING);
        pass_time(machine, WAKING);
        pass_time(machine, drain(machine));
        if (recorder_progress(machine->recorder).samples < restart)
            continue;
        restart += machine->log->samples.len;
        check(writer_flush(recorder_writer(machine->recorder)));
        if (ftruncate(fd, 0) == 0)
            check(recorder_restart(machine->recorder, fd, 0));
    }
}

static void start_processes(struct machine *machine) {
    for (uint32_t pid = FIRST_PID; pid < FIRST_PID + machine->count; pid++) {
        tracker_expect(recorder_tracker(machine->recorder), pid);
        vec_for_each (task, &machine->log->tasks) {
            memcpy(task->start + PID_AT, (uint32_t[]){pid, pid}, 8);
            if (task->pid == machine->log->samples.items[0].pid)
                tracker_follow(recorder_tracker(machine->recorder),
                               (struct span){task->start, task->size});
        }
    }
}

static void replay(struct machine *machine, const struct plan *plan, uint64_t length, int fd) {
    struct recorder *recorder = machine->recorder = recorder_new(plan);
    check(recorder_open(recorder, fd, NULL));
    /* These events are never enabled, but the recorder takes only samples with their ids. */
    check(sampler_watch(recorder_sampler(recorder), (uint32_t)getpid(), WATCH_AT_EXEC));
    machine->event_id = perf_event_read(recorder_sampler(recorder)->open.items[0].fd).id;
    recorder_sampler(recorder)->open.items[0].dithered_period =
        0; /* the simulated CPUs tick at RATE */
    struct order *order = &recorder_sampler(recorder)->rings.order, real = *order;
    *order = (struct order){0};
    struct ring_needs needs = {machine->count, 4096, RATE, UINT64_MAX};
    machine->ring_size = ring_layout_choose(&needs).sample_ring;
    machine->cpus = memory_new(machine->count, sizeof *machine->cpus);
    for (struct cpu *cpu = machine->cpus; cpu < machine->cpus + machine->count; cpu++) {
        cpu->data = memory_new(1, machine->ring_size);
        vec_push(&order->rings, (struct ring){&cpu->control, cpu->data, machine->ring_size});
    }
    machine->readers = machine->readers ? machine->readers : pace_readers(machine->count, RATE);
    if (machine->readers > 1)
        tracker_share_work(recorder_tracker(recorder), order, (struct readers){machine->readers});
    start_processes(machine);

    run(machine, length, fd);
    while (!length && machine->taken < machine->log->samples.len) {
        pass_time(machine, 5 * PERIOD);
        drain(machine);
    }
    drain(machine);
    printf("%zu %zu %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", machine->count,
           machine->readers, machine->taken, machine->lost, machine->main_ns, machine->readers_ns);
    check(recorder_finish(recorder, &(struct run_end){END_EXITED}, 0));

    order_free(order);
    *order = real;
    recorder_free(recorder);
    for (size_t i = 0; i < machine->count; i++)
        free(machine->cpus[i].data);
    free(machine->cpus);
}

int main(int argc, char **argv) {
    int dashes = 3;
    while (dashes < argc && strcmp(argv[dashes], "--") != 0)
        dashes++;
    if (dashes + 1 >= argc)
        check(error_new("usage: replay_rings PREFIX MILLISECONDS CPUS:READERS... -- COMMAND..."));
    struct plan plan = {TARGET_COMMAND,     argv + dashes + 1,
                        .frequency = RATE,  .ignores_runtimes = true, /* their processes are gone */
                        .keeps_pace = true, .sampling = SAMPLE_PER_TASK,
                        .readers = 1,       .remembered = 3 << 19};
    struct capture_log log = {0};
    capture(&log, plan);
    for (int i = 3; i < dashes; i++) {
        char *rest;
        struct machine machine = {&log, .count = strtoul(argv[i], &rest, 10)};
        machine.readers = strtoul(rest + (*rest == ':'), NULL, 10);
        AUTO_FREE char *path = string_format("%s.%d", argv[1], i - 3);
        int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
        if (fd < 0 || !machine.count)
            check(error_new("cannot play %s into %s", argv[i], path));
        replay(&machine, &plan, strtoull(argv[2], NULL, 10) * MILLISECOND, fd);
        close(fd);
    }
    vec_free(&log.samples);
    vec_free(&log.tasks);
    arena_free(&log.arena);
    return 0;
}
