/* For the targets that import a profile. */
#pragma once

#include "base/file.h"
#include "import/text/encoding.h"
#include "recording/recording.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever `convert` does not refuse must have become a recording without damage. */
static inline void check_import(struct span file, struct error *(*convert)(struct span, int fd)) {
    AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
    struct error *err = convert(file, fd);
    if (err) {
        error_free(err);
        return;
    }
    AUTO(file_unmap) struct span converted = {0};
    struct recording *recording;
    if (file_map(fd, &converted) || recording_parse(converted, &recording) ||
        recording->damaged_chunks)
        abort();
    recording_free(recording);
}

/* Likewise for text, in any encoding. */
static inline void check_text_import(struct span text,
                                     struct error *(*convert)(struct span, int fd)) {
    AUTO(buffer_free) struct buffer storage = {0};
    struct error *err = text_decode(&text, &storage);
    if (!err)
        check_import(text, convert);
    error_free(err);
}
