/* Go's table of functions. The input serves as the functions' data too. */
#include "symbols/elf/go_names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct go_table table;
    if (!go_table_parse(&table, (struct span){data, size}))
        return 0;
    table.function_data = (struct span){data, size};
    AUTO(location_free) struct location location = {0};
    for (uint64_t offset = 0; offset < 256; offset += 15) {
        location_clear(&location);
        go_names_locate(&table, table.text + offset, &location);
        vec_for_each (place, &location.places)
            if ((place->function && strlen(place->function) >= size) ||
                (place->at.file && strlen(place->at.file) >= size))
                abort();
    }
    return 0;
}
