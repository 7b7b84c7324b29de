/* An ELF file with its symbols, PLT and DWARF, as a recording would embed it. */
#include "symbols/data/data_names.h"
#include "symbols/elf/elf_file.h"
#include "symbols/module_symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    ADDRESSES_PER_SECTION = 24,
    ADDRESS_LIMIT = 96,
};

static int compare_wanted(const void *a, const void *b) {
    return COMPARE(((const struct wanted_offset *)a)->offset,
                   ((const struct wanted_offset *)b)->offset);
}

static void name_its_data(const struct elf_file *file, struct module_symbols *symbols) {
    struct data_names *names = data_names_open(symbols);
    AUTO_VEC data_field_vec fields = {0};
    for (size_t i = 0; i < ADDRESS_LIMIT * 4 && file->sections.len; i++) {
        const GElf_Shdr *section = &file->sections.items[i % file->sections.len].header;
        uint64_t address = section->sh_addr + (hash_u64(i) % (section->sh_size | 1));
        struct data_operand operand = {address, (int)(i % 8), DATA_NO_REGISTER};
        struct data_variable variable;
        struct data_touch touch;
        data_names_allocated_array(names, address);
        if (data_names_variable(names, address, &variable)
                ? data_names_variable_type(names, &variable, &touch.type)
                : data_names_touch(names, &operand, &touch) ||
                      data_names_allocated_type(names, address, &touch.type))
            data_names_fields(names, &touch.type, 0, 64, &fields);
    }
    data_names_close(names);
}

static void name_its_code(const struct elf_file *file, const struct recorded_module *module) {
    AUTO_VEC VEC(struct wanted_offset) wanted = {0};
    vec_for_each (section, &file->sections)
        for (uint64_t i = 0; i < ADDRESSES_PER_SECTION && wanted.len < ADDRESS_LIMIT; i++)
            if (section->header.sh_flags & SHF_EXECINSTR)
                vec_push(&wanted, (struct wanted_offset){section->header.sh_addr +
                                                         section->header.sh_size * i /
                                                             ADDRESSES_PER_SECTION});
    vec_sort(&wanted, compare_wanted);

    const struct resolve_options options = {0};
    struct module_symbols *symbols = module_symbols_open(module, &options, NULL);
    struct names *names = names_new();
    module_symbols_add_names(symbols, wanted.items, wanted.len, names);
    AUTO_VEC code_range_vec ranges = {0};
    vec_for_each (at, &wanted) {
        uint64_t ignored;
        if (!names_find(names, at->offset)->place_count)
            abort();
        module_symbols_name_at(symbols, at->offset, &ignored);
        module_symbols_code_kind(symbols, at->offset, &ignored);
        module_symbols_function_ranges(symbols, at->offset, &ranges);
        vec_for_each (range, &ranges)
            module_symbols_code(symbols, *range);
    }
    name_its_data(file, symbols);
    module_symbols_describe(symbols, names);
    names_free(names);
    module_symbols_close(symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span bytes = {data, size};
    struct elf_file *file;
    struct error *error = elf_file_parse(bytes, "[input]", &file);
    if (error) {
        error_free(error);
        return 0;
    }
    struct segment everything = {.size = UINT64_MAX, .executable = true};
    name_its_code(
        file,
        &(struct recorded_module){
            .info = {MODULE_VDSO, "[input]", "", elf_file_build_id(file), {&everything, 1}, ""},
            .image = bytes,
            .held_fd = -1});
    elf_file_close(file);
    return 0;
}
