/* Disassembles chosen stretches of a binary the way that annotate does.
 *
 *   disassemble_helper ELF < lines of START END
 *       prints ADDRESS, the target of a jump or call or else 0, and the text, between tabs */
#include "base/file.h"
#include "symbols/code/disassemble.h"
#include "symbols/code/embed_function.h"

#include <inttypes.h>

static void print_code(const struct arch *arch, const struct function_code *code) {
    AUTO(disassembly_free) struct disassembly disassembly = {0};
    disassemble(arch, &code->machine, SYNTAX_ATT, &disassembly);
    vec_for_each (at, &disassembly.instructions)
        printf("%" PRIx64 "\t%" PRIx64 "\t%s %s\n", at->address,
               at->reference == REFERENCE_CODE ? at->target : 0, at->mnemonic, at->operands);
}

static void print_stretches(const char *path, const struct image *image) {
    const struct arch *arch = image_arch(image);
    struct recorded_module module = {
        .info = {MODULE_FILE, path, arch->name, image_identity(image), *image_segments(image), ""},
        .held_fd = -1};
    struct resolve_options options = {0};
    struct module_symbols *symbols = module_symbols_open(&module, &options, NULL);
    char line[64];
    while (fgets(line, sizeof line, stdin)) {
        char *rest = NULL;
        uint64_t start = strtoull(line, &rest, 16), size = strtoull(rest, NULL, 16) - start;
        if (!module_symbols_offset(symbols, start, &start))
            continue;
        struct function_code *code = function_code_read(symbols, &(struct recording){0}, &module,
                                                        (struct code_range){start, start + size});
        if (code)
            print_code(arch, code);
        function_code_free(code);
    }
    module_symbols_close(symbols);
}

int main(int argc, char **argv) {
    AUTO_CLOSE int fd = argc == 2 ? file_open_regular(argv[1]) : -1;
    AUTO(file_unmap) struct span bytes = {0};
    struct image *image = NULL;
    struct error *error = file_map(fd, &bytes);
    if (error || (error = image_open(bytes, &image))) {
        error_print(error, stderr);
        error_free(error);
        return 1;
    }
    print_stretches(argv[1], image);
    image_close(image);
    return 0;
}
