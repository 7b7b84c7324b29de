/* A perf.data, in either form. What is imported must be a whole recording. */
#include "base/file.h"
#include "import/perf/data.h"
#include "recording/recording.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* Another host, as far as the file does not say otherwise: no file here is that old. */
    struct perf_source source = {
        .scene = {.options = &(struct import_options){0}}, .file = {data, size}, .pipe_fd = -1};
    AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
    struct error *err = perf_data_convert(&source, fd);
    if (err) {
        error_free(err);
        return 0;
    }
    AUTO(file_unmap) struct span converted = {0};
    struct recording *recording;
    if (file_map(fd, &converted) || recording_parse(converted, &recording) ||
        recording->damaged_chunks)
        abort();
    recording_free(recording);
    return 0;
}
