/* Our reading of call frame information against libdw's, on the libraries of this process. */
#include "unit.h"

#include "base/file.h"
#include "unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <link.h>

struct library {
    struct image *image;
    Dwarf_CFI *theirs;
    size_t rows;
};

static void check_cfa(Dwarf_Frame *frame, const struct cfi_row *row) {
    Dwarf_Op *operations;
    size_t count;
    assert_int_equal(dwarf_frame_cfa(frame, &operations, &count), 0);
    bool plain = count == 1 && operations[0].atom == DW_OP_bregx;
    assert_int_equal(row->cfa.kind, plain ? COLUMN_IN_REGISTER : COLUMN_IS_EXPRESSION);
    if (plain) {
        assert_int_equal(row->cfa.value, operations[0].number);
        assert_int_equal(row->cfa_offset, (int32_t)operations[0].number2);
    }
}

static void check_column(Dwarf_Frame *frame, int number, struct column column) {
    Dwarf_Op room[3], *operations;
    size_t count;
    assert_int_equal(dwarf_frame_register(frame, number, room, &operations, &count), 0);
    if (column.kind == COLUMN_SAME || column.kind == COLUMN_UNDEFINED) {
        assert_int_equal(count, 0);
    } else if (column.kind == COLUMN_AT_OFFSET) {
        assert_int_equal(count, column.value ? 2 : 1);
        assert_int_equal(operations[0].atom, DW_OP_call_frame_cfa);
        assert_int_equal(column.value, count == 2 ? (int32_t)operations[1].number : 0);
    } else if (column.kind == COLUMN_IN_REGISTER) {
        assert_int_equal(operations[0].atom, DW_OP_regx);
        assert_int_equal(operations[0].number, column.value);
    } else {
        assert_true(count > 0);
    }
}

/* Gives the address of the next row. */
static uint64_t check_row(struct library *library, uint64_t address) {
    const struct arch *arch = image_arch(library->image);
    AUTO_FREE Dwarf_Frame *frame = NULL;
    struct fde fde;
    struct cfi_row row;
    uint64_t work = 0;
    if (dwarf_cfi_addrframe(library->theirs, address, &frame) != 0) {
        /* libdw cannot read signed return addresses. */
        assert_true(arch->id == ARCH_AARCH64 || !fde_find(library->image, address, &fde));
        return address + 1;
    }
    Dwarf_Addr end;
    bool signal_frame;
    int return_register = dwarf_frame_info(frame, NULL, &end, &signal_frame);
    assert_true(fde_find(library->image, address, &fde));
    assert_int_equal(fde.return_register, return_register);
    assert_int_equal(fde.signal_frame, signal_frame);
    const uint64_t ends[] = {address, (end < fde.end ? end : fde.end) - 1};
    for (size_t i = 0; i < ARRAY_LEN(ends); i++) {
        assert_true(cfi_find_row(arch, &fde, ends[i], &row, &work));
        check_cfa(frame, &row);
        for (int number = 0; number <= arch->ra; number++)
            if (number != arch->sp)
                check_column(frame, number, row.columns[number]);
    }
    library->rows++;
    return ends[1] + 1;
}

static void check_rows(struct library *library) {
    vec_for_each (segment, image_segments(library->image))
        for (uint64_t address = segment->address;
             segment->executable && address < segment->address + segment->size;)
            address = check_row(library, address);
}

static int find_libc(struct dl_phdr_info *info, size_t size, void *path) {
    *(const char **)path = info->dlpi_name;
    return strstr(info->dlpi_name, "/libc.so") != NULL;
}

enum header {
    AS_LINKED,
    MISSING,
    FROM_ITS_START, /* its pointer to .eh_frame, which nothing else locates */
};

static uint8_t *count_from_start(struct image *image) {
    struct span *bytes = &image->eh_frame_header.bytes;
    uint8_t *copy = memory_copy(bytes->data, bytes->size);
    int32_t distance = (int32_t)(image->eh_frame.table.address - image->eh_frame_header.address);
    assert_int_equal(copy[1], DW_EH_PE_pcrel | DW_EH_PE_sdata4);
    copy[1] = DW_EH_PE_datarel | DW_EH_PE_sdata4;
    memcpy(copy + 4, &distance, sizeof distance);
    bytes->data = copy;
    image->eh_frame.table = (struct loaded_bytes){0};
    return copy;
}

static void check_libc(enum header header) {
    const char *path = NULL;
    if (arch_native()->id == ARCH_ARMV7 || !dl_iterate_phdr(find_libc, &path))
        skip();
    AUTO_CLOSE int fd = file_open_regular(path);
    struct span bytes;
    struct library library = {0};
    assert_ok(file_map(fd, &bytes));
    assert_ok(image_open(bytes, &library.image));
    uint8_t *changed = header == FROM_ITS_START ? count_from_start(library.image) : NULL;
    if (header == MISSING)
        library.image->eh_frame_header = (struct loaded_bytes){0};
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    library.theirs = dwarf_getcfi_elf(elf);
    check_rows(&library);
    assert_true(library.rows > 10000);
    dwarf_cfi_end(library.theirs);
    elf_end(elf);
    image_close(library.image);
    file_unmap(&bytes);
    free(changed);
}

static void every_row_of_libc_is_as_libdw_reads_it(void **state) {
    check_libc(AS_LINKED);
}

static void and_so_without_the_search_table(void **state) {
    check_libc(MISSING);
}

static void and_so_if_the_header_counts_from_its_start(void **state) {
    check_libc(FROM_ITS_START);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_of_libc_is_as_libdw_reads_it),
        cmocka_unit_test(and_so_without_the_search_table),
        cmocka_unit_test(and_so_if_the_header_counts_from_its_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
