/* The records of processes and threads. */
#include "recording/join.h"
#include "recording/reader.h"

uint32_t reader_process(struct reader *reader, uint64_t id) {
    return FIND_OR_STAND_IN(
        &reader->ids[ID_PROCESS], id, &reader->recording->processes,
        (struct process_info){.name = DAMAGED, .program = "", .command = "", .id = UINT64_MAX});
}

static void read_process(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    struct process_info process = {.id = cursor_uleb(in), .command = ""};
    fields_decode(process_fields, in, &recording->arena, &process);
    if (reader_define(reader, in, ID_PROCESS, process.id, recording->processes.len, 1))
        vec_push(&recording->processes, process);
}

/* 0 for none, and the same number for the same text. */
static uint32_t command_number(struct join *join, const char *command) {
    if (!*command)
        return 0;
    uint64_t *number = dict_insert(&join->written, NULL, JOIN_KEY(RECORD_COMMAND, command, 0));
    return (uint32_t)(*number = *number ?: join->written.len);
}

/* An exec of the same program keeps pid and name, so only the command line can tell such processes
 * apart, where both have one. Its number is kept above the id. */
static uint32_t join_process(struct join *join, const struct process_info *process) {
    uint32_t command = command_number(join, process->command);
    bool is_new;
    uint64_t *known =
        dict_insert(&join->written, &is_new,
                    JOIN_KEY(RECORD_PROCESS, process->name, process->pid, process->parent_pid));
    if (is_new || (command && *known >> 32 && *known >> 32 != command))
        *known = writer_process(join->writer, process);
    else if (*process->program)
        writer_program(join->writer, (uint32_t)*known, process->program);
    if (command && !(*known >> 32)) {
        writer_command(join->writer, (uint32_t)*known, process->command);
        *known = map_pair(command, (uint32_t)*known);
    }
    return (uint32_t)*known;
}

static void join_processes(struct join *join, const struct recording *part) {
    vec_for_each (process, &part->processes)
        vec_push(&join->numbers.ids[ID_PROCESS], join_process(join, process));
}

static void free_processes(struct recording *recording) {
    vec_free(&recording->processes);
}

const struct record_type process_type = {
    .kind = RECORD_PROCESS,
    .read = read_process,
    .join = WRITES(join_processes),
    .free = free_processes,
};

/* For what is learnt after a process's own record was written. It is joined with the process. */
static void read_more_of_process(struct reader *reader, struct cursor *in,
                                 const struct field *fields) {
    struct recording *recording = reader->recording;
    uint32_t process = id_map_find(&reader->ids[ID_PROCESS], cursor_uleb(in));
    if (process != NO_INDEX)
        fields_decode(fields, in, &recording->arena, &recording->processes.items[process]);
}

static void read_program(struct reader *reader, struct cursor *in) {
    read_more_of_process(reader, in, program_fields);
}

const struct record_type program_type = {.kind = RECORD_PROGRAM, .read = read_program};

static void read_command(struct reader *reader, struct cursor *in) {
    read_more_of_process(reader, in, command_fields);
}

static void store_commands(struct store *store, const struct recording *recording) {
    vec_for_each (process, &recording->processes)
        if (*process->command)
            store_fact(store, RECORD_COMMAND, process->id, command_fields, process);
}

const struct record_type command_type = {
    .kind = RECORD_COMMAND,
    .read = read_command,
    .store = WRITES(store_commands),
};

uint32_t reader_thread(struct reader *reader, uint64_t id) {
    return FIND_OR_STAND_IN(
        &reader->ids[ID_THREAD], id, &reader->recording->threads,
        (struct thread_info){.process = reader_process(reader, UINT64_MAX), .name = DAMAGED});
}

static void read_thread(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    uint64_t id = cursor_uleb(in);
    struct thread_info thread;
    fields_decode(thread_fields, in, &recording->arena, &thread);
    thread.process = reader_process(reader, thread.process);
    if (reader_define(reader, in, ID_THREAD, id, recording->threads.len, 1))
        vec_push(&recording->threads, thread);
}

static void renumber_threads(struct recording *recording, const struct renumbering *numbers) {
    vec_for_each (thread, &recording->threads)
        thread->process = renumbered(numbers, ID_PROCESS, thread->process);
}

static void join_threads(struct join *join, const struct recording *part) {
    vec_for_each (thread, &part->threads) {
        bool is_new;
        uint64_t *id =
            dict_insert(&join->written, &is_new,
                        JOIN_KEY(RECORD_THREAD, thread->name, thread->tid, thread->process));
        if (is_new)
            *id = writer_thread(join->writer, thread);
        vec_push(&join->numbers.ids[ID_THREAD], (uint32_t)*id);
    }
}

static void free_threads(struct recording *recording) {
    vec_free(&recording->threads);
}

const struct record_type thread_type = {
    .kind = RECORD_THREAD,
    .read = read_thread,
    .renumber = renumber_threads,
    .join = WRITES(join_threads),
    .free = free_threads,
};
