/* The kernel's records. The first two words say what a sample holds. */
#include "collect/sampler/wake_ups.h"
#include "track/stream/perf_record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require_within(struct span part, struct span whole) {
    if (part.size && (part.data < whole.data || part.data + part.size > whole.data + whole.size))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct cursor in = cursor_of((struct span){data, size});
    struct perf_event_attr attr = {.sample_type = cursor_u64(&in)};
    attr.sample_regs_user = cursor_u64(&in);
    struct span record = cursor_take(&in, in.left);

    struct perf_sample sample;
    if (perf_parse_sample(record, &attr, &sample)) {
        require_within(sample.callchain, record);
        require_within(sample.registers, record);
        require_within(sample.stack, record);
        require_within(sample.raw, record);
        struct wake_up_format format = {
            .flags_at = 2, .waker_at = 4, .woken_at = (uint32_t)attr.sample_regs_user};
        wake_up_parse(&format, sample.raw, &(struct wake_up){0});
    }
    struct map_event mapping;
    if (perf_parse_map(record, &mapping))
        require_within((struct span){(const uint8_t *)mapping.path, strlen(mapping.path)}, record);
    struct name_event name;
    if (perf_parse_name(record, &name))
        require_within((struct span){(const uint8_t *)name.name, strlen(name.name)}, record);
    struct task_event task;
    perf_parse_task(record, &task);
    struct kernel_code_event code;
    if (perf_parse_kernel_code(record, &code))
        require_within((struct span){(const uint8_t *)code.name, strlen(code.name)}, record);
    return 0;
}
