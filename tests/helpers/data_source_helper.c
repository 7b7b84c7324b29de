/* data_source_helper PERF_DATA: prints the memory access of each sample, as Scorch decodes it.
 * It assumes that all the file's events sample the same fields. */
#include "base/file.h"
#include "recording/data_source.h"
#include "track/stream/perf_record.h"

#include <inttypes.h>

enum {
    SECTIONS_AT = 24,
    FILE_LIMIT = 64 << 20,
};

int main(int count, char **words) {
    AUTO(buffer_free) struct buffer content = {0};
    if (count != 2 || !file_read(words[1], FILE_LIMIT, &content))
        return 2;
    struct span file = buffer_span(&content);
    struct cursor header = cursor_at(file, SECTIONS_AT);
    struct cursor first_event = cursor_at(file, cursor_u64(&header));
    cursor_skip(&first_event, offsetof(struct perf_event_attr, sample_type));
    struct perf_event_attr attr = {.sample_type = cursor_u64(&first_event)};
    cursor_u64(&header);
    struct cursor data = cursor_at(file, cursor_u64(&header));
    data = cursor_of(cursor_take(&data, cursor_u64(&header)));
    while (data.left) {
        struct perf_event_header record = perf_record_header((struct span){data.at, data.left});
        struct span bytes = cursor_take(&data, record.size ? record.size : UINT64_MAX);
        struct perf_sample sample;
        if (record.type != PERF_RECORD_SAMPLE || !perf_parse_sample(bytes, &attr, &sample))
            continue;
        struct data_source source = data_source_decode(sample.data_source);
        printf("%" PRIx64 " %u %s %d %d %d\n", sample.address, sample.latency,
               memory_level_names[source.level], source.missed_tlb, source.is_contended,
               source.is_remote);
    }
    return data.failed;
}
