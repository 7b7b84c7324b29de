/* An ELF file by its sections: a binary, a debug file, or both in one. The bytes are untrusted.
 * A PE file is given the same form, so that all who read code and DWARF read its too. */
#pragma once

#include "base/arena.h"
#include "image/image.h"
#include "image/pe.h"
#include "symbols/elf/section.h"

#include <gelf.h>

struct elf_section {
    const char *name;
    GElf_Shdr header;
    struct section content; /* empty for one that takes no room in the file */
};

struct elf_file {
    char *path;
    struct span bytes;
    bool mapped;
    uint64_t changed_ns;  /* since 1970, or 0 */
    uint32_t owner, mode; /* 0 unless it is `mapped` */
    Elf *elf;             /* NULL for a PE file */
    struct pe_file pe;    /* zero for an ELF file */
    struct arena names;   /* of a PE file's sections, and the key for the cache */
    uint16_t machine;
    uint8_t word_size;
    VEC(struct elf_section) sections; /* by index */
    bool damaged;                     /* sections lie outside the file */
};

/* `path` is only its name. The descriptor stays the caller's. */
ERROR_RESULT struct error *elf_file_open(int fd, const char *path, struct elf_file **file);
/* `bytes` must outlive the file. */
ERROR_RESULT struct error *elf_file_parse(struct span bytes, const char *path,
                                          struct elf_file **file);
void elf_file_close(struct elf_file *file);

/* NULL if there is none with any content. `.debug_x` also finds `.zdebug_x`. */
struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
/* Empty if there is no such section. */
struct span elf_file_section_bytes(const struct elf_file *file, const char *name);
/* From `address` to the end of the section that holds it. */
struct span elf_file_bytes_at(const struct elf_file *file, uint64_t address);
/* The section of instructions whose content holds `address`, or NULL. */
const struct elf_section *elf_file_code_section(const struct elf_file *file, uint64_t address);
/* From the note sections, so that it works on files without segments. */
struct identity elf_file_build_id(const struct elf_file *file);
/* The name of a section that could not be decompressed when it was read, or NULL. */
const char *elf_file_damaged_section(const struct elf_file *file);
