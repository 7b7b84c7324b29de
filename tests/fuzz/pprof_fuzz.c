/* A pprof file, once it is unpacked. */
#include "import/pprof/pprof.h"
#include "imported.h"

static struct error *convert(struct span file, int fd) {
    return pprof_convert(file, &(struct import_options){0}, 0, fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pprof_recognise((struct span){data, size});
    check_import((struct span){data, size}, convert);
    return 0;
}
