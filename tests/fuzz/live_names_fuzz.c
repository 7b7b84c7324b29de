/* Perf maps, jitdump files and kallsyms, each arriving in two pieces. */
#include "recording/code.h"
#include "track/jit/jit_piece.h"
#include "track/kernel/kallsyms.h"
#include "unwind/rule.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_jit(const struct jit_table *table, size_t file_size) {
    vec_for_each (code, &table->codes)
        if (code->name_position + code->name_length > file_size)
            abort();
    if (table->codes.len && !jit_table_find(table, vec_last(&table->codes)->start, UINT64_MAX))
        abort();
}

/* What the recorder writes of a piece must be valid, and its tables must do no harm. */
static void check_piece(const struct jit_piece *piece) {
    if (!piece->module.image)
        return;
    AUTO(buffer_free) struct buffer record = {0};
    jit_piece_encode(piece, (struct jit_listing){.offset = UINT64_C(1) << 32}, &record);
    struct function_code *code = function_code_decode(buffer_span(&record));
    if (!code && piece->mapping.end < UINT64_MAX)
        abort();
    function_code_free(code);
    for (uint64_t offset = 0, work = 0; offset < piece->bytes.len && offset < 16; offset++) {
        struct site site;
        site_examine(
            (struct site_query){.image = piece->module.image,
                                .offset = offset,
                                .arrival = offset % 2 ? ARRIVAL_RETURN : ARRIVAL_INTERRUPT},
            &site, &work);
    }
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
    vec_for_each (code, &dump.codes) {
        struct jit_piece *piece = jit_piece_read(&dump, code, size % 8 ? whole : half);
        check_piece(piece);
        jit_piece_free(piece);
    }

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
