#include "track/stream/perf_record.h"

#include <sys/sysmacros.h>

enum {
    BUILD_ID_ROOM = 20,
    /* Older headers lack these. */
    FORMAT_LOST = 1 << 4,
    BRANCH_HARDWARE_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
};

static uint64_t field_if(struct cursor *in, uint64_t wanted) {
    return wanted ? cursor_u64(in) : 0;
}

static struct span take_words(struct cursor *in, uint64_t count) {
    return cursor_take(in, count > PERF_RECORD_SIZE_LIMIT ? UINT64_MAX : count * sizeof(uint64_t));
}

static uint64_t time_words(uint64_t format) {
    return (uint64_t)__builtin_popcountll(
        format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

/* A group has its times before its counters, and a single counter has them after its value. */
static struct span take_counters(struct cursor *in, uint64_t format) {
    uint64_t each = 1U + !!(format & PERF_FORMAT_ID) + !!(format & FORMAT_LOST);
    if (!(format & PERF_FORMAT_GROUP))
        return take_words(in, each + time_words(format));
    uint64_t count = cursor_u64(in);
    take_words(in, time_words(format));
    return take_words(in, count > PERF_RECORD_SIZE_LIMIT ? count : count * each);
}

bool perf_next_counter(struct cursor *counters, const struct perf_event_attr *attr, uint64_t *id,
                       uint64_t *value) {
    *value = cursor_u64(counters);
    if (!(attr->read_format & PERF_FORMAT_GROUP))
        take_words(counters, time_words(attr->read_format));
    *id = field_if(counters, attr->read_format & PERF_FORMAT_ID);
    field_if(counters, attr->read_format & FORMAT_LOST);
    return !counters->failed;
}

static void skip_branches(struct cursor *in, uint64_t kinds) {
    uint64_t count = cursor_u64(in), each = kinds & BRANCH_COUNTERS ? 4 : 3;
    field_if(in, kinds & BRANCH_HARDWARE_INDEX);
    take_words(in, count > PERF_RECORD_SIZE_LIMIT ? count : count * each);
}

static void parse_user_side(struct cursor *in, const struct perf_event_attr *attr,
                            struct perf_sample *sample) {
    sample->has_user_fields = attr->sample_type & PERF_SAMPLE_REGS_USER;
    sample->register_abi = field_if(in, sample->has_user_fields);
    if (sample->register_abi != PERF_SAMPLE_REGS_ABI_NONE) {
        sample->register_mask = attr->sample_regs_user;
        sample->registers = take_words(in, (uint64_t)__builtin_popcountll(attr->sample_regs_user));
    }
    uint64_t room = field_if(in, attr->sample_type & PERF_SAMPLE_STACK_USER);
    sample->stack = cursor_take(in, room);
    uint64_t copied = field_if(in, room);
    sample->stack_filled = room && copied >= room;
    if (copied < sample->stack.size)
        sample->stack.size = (size_t)copied;
}

/* The addresses of a virtual machine or a hypervisor would get the names of the host's code. */
static struct perf_sample without_place(const struct perf_sample *sample) {
    return (struct perf_sample){.time = sample->time,
                                .id = sample->id,
                                .period = sample->period,
                                .pid = sample->pid,
                                .tid = sample->tid,
                                .cpu = sample->cpu,
                                .counters = sample->counters};
}

bool perf_parse_sample(struct span record, const struct perf_event_attr *attr,
                       struct perf_sample *sample) {
    uint64_t fields = attr->sample_type;
    struct cursor in = perf_record_body(record);
    unsigned mode = perf_record_header(record).misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool has_skidded = mode == PERF_RECORD_MISC_KERNEL && attr->exclude_kernel;
    *sample = (struct perf_sample){
        .in_kernel = mode == PERF_RECORD_MISC_KERNEL && !has_skidded,
        .is_precise = perf_record_header(record).misc & PERF_RECORD_MISC_EXACT_IP && !has_skidded,
    };

    uint64_t identifier = field_if(&in, fields & PERF_SAMPLE_IDENTIFIER);
    sample->ip = field_if(&in, fields & PERF_SAMPLE_IP);
    sample->ip = has_skidded ? 0 : sample->ip;
    if (fields & PERF_SAMPLE_TID) {
        sample->pid = cursor_u32(&in);
        sample->tid = cursor_u32(&in);
    }
    sample->time = field_if(&in, fields & PERF_SAMPLE_TIME);
    sample->address = field_if(&in, fields & PERF_SAMPLE_ADDR);
    sample->id = fields & PERF_SAMPLE_ID ? cursor_u64(&in) : identifier;
    sample->stream_id = field_if(&in, fields & PERF_SAMPLE_STREAM_ID);
    sample->cpu = (uint32_t)field_if(&in, fields & PERF_SAMPLE_CPU);
    sample->period = field_if(&in, fields & PERF_SAMPLE_PERIOD);
    if (fields & PERF_SAMPLE_READ)
        sample->counters = take_counters(&in, attr->read_format);
    sample->has_user_chain = fields & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_user;
    sample->callchain = take_words(&in, field_if(&in, fields & PERF_SAMPLE_CALLCHAIN));
    if (fields & PERF_SAMPLE_RAW)
        sample->raw = cursor_take(&in, cursor_u32(&in));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(&in, attr->branch_sample_type);
    parse_user_side(&in, attr, sample);
    /* The structured weight has the access's latency in its low half. */
    sample->latency =
        (uint32_t)field_if(&in, fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
    sample->data_source = field_if(&in, fields & PERF_SAMPLE_DATA_SRC);
    if (mode != PERF_RECORD_MISC_KERNEL && mode != PERF_RECORD_MISC_USER)
        *sample = without_place(sample);
    return !in.failed;
}

static void parse_file_identity(struct cursor *in, bool has_build_id, struct map_event *event) {
    if (!has_build_id) {
        /* musl's makedev evaluates its arguments twice. */
        uint32_t major = cursor_u32(in), minor = cursor_u32(in);
        event->device = makedev(major, minor);
        event->inode = cursor_u64(in);
        event->generation = cursor_u64(in);
        return;
    }
    uint32_t size = cursor_u32(in);
    struct span bytes = cursor_take(in, BUILD_ID_ROOM);
    if (size == 0 || size > bytes.size)
        return;
    event->build_id = (struct identity){.kind = IDENTITY_BUILD_ID, .size = (uint8_t)size};
    memcpy(event->build_id.bytes, bytes.data, size);
}

bool perf_parse_map(struct span record, struct map_event *event) {
    struct perf_event_header header = perf_record_header(record);
    struct cursor in = perf_record_body(record);
    *event = (struct map_event){.pid = cursor_u32(&in)};
    event->tid = cursor_u32(&in);
    event->start = cursor_u64(&in);
    event->size = cursor_u64(&in);
    event->offset = cursor_u64(&in);
    if (header.type == PERF_RECORD_MMAP2) {
        parse_file_identity(&in, header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID, event);
        cursor_skip(&in, 8); /* protection and flags */
    }
    event->path = cursor_string(&in);
    event->is_data = header.misc & PERF_RECORD_MISC_MMAP_DATA;
    return !in.failed;
}

bool perf_parse_name(struct span record, struct name_event *event) {
    struct cursor in = perf_record_body(record);
    event->is_exec = perf_record_header(record).misc & PERF_RECORD_MISC_COMM_EXEC;
    event->pid = cursor_u32(&in);
    event->tid = cursor_u32(&in);
    event->name = cursor_string(&in);
    return !in.failed;
}

bool perf_parse_task(struct span record, struct task_event *event) {
    struct cursor in = perf_record_body(record);
    event->pid = cursor_u32(&in);
    event->parent_pid = cursor_u32(&in);
    event->tid = cursor_u32(&in);
    event->parent_tid = cursor_u32(&in);
    event->time = cursor_u64(&in);
    return !in.failed;
}

bool perf_parse_kernel_code(struct span record, struct kernel_code_event *event) {
    struct cursor in = perf_record_body(record);
    event->address = cursor_u64(&in);
    event->size = cursor_u32(&in);
    event->is_bpf = cursor_u16(&in) == PERF_RECORD_KSYMBOL_TYPE_BPF;
    event->is_dropped = cursor_u16(&in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    event->name = cursor_string(&in);
    return !in.failed;
}
