/* The members of a gzip file, and what follows them. */
#include "import/gunzip.h"
#include "imported.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_CLOSE int fd = memfd_create("unpacked", MFD_CLOEXEC);
    error_free(gunzip((struct span){data, size}, size, fd));
    return 0;
}
