/* Perf maps, jitdump files and kallsyms, each arriving in two pieces. */
#include "track/jit/jit_table.h"
#include "track/kernel/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_jit(const struct jit_table *table, size_t file_size) {
    vec_for_each (code, &table->codes)
        if (code->name_position + code->name_length > file_size)
            abort();
    if (table->codes.len && !jit_table_find(table, vec_last(&table->codes)->start, UINT64_MAX))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span half = {data, size / 2}, whole = {data, size};
    AUTO(jit_table_free) struct jit_table map = {0}, dump = {0};
    jit_table_read_map(&map, half, 0);
    jit_table_read_map(&map, whole, 1);
    check_jit(&map, size);
    jit_table_read_dump(&dump, half);
    jit_table_read_dump(&dump, whole);
    check_jit(&dump, size);

    AUTO(kallsyms_free) struct kallsyms kernel = {0};
    kallsyms_add_text(&kernel, half);
    kallsyms_add_text(&kernel, (struct span){data + half.size, size - half.size});
    kallsyms_finish(&kernel);
    struct kernel_symbol symbol;
    vec_for_each (entry, &kernel.entries)
        if (!kallsyms_find(&kernel, entry->address, &symbol))
            abort();
    return 0;
}
