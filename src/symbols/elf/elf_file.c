#include "symbols/elf/elf_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/file_rights.h"
#include "base/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/stat.h>

enum {
    COMPRESS_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    MINI_DEBUG_RATIO_LIMIT = 64,
};

static struct section compressed_content(struct span stored, uint8_t word_size) {
    struct cursor in = cursor_of(stored);
    uint32_t type = (uint32_t)cursor_uint(&in, word_size);
    uint64_t size = cursor_uint(&in, word_size);
    cursor_skip(&in, word_size);
    return (struct section){
        .stored = {in.at, in.left},
        .compression = type == COMPRESS_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_ZLIB,
        .size = size,
    };
}

/* The older GNU form: "ZLIB", then the size, big-endian. */
static struct section zdebug_content(struct span stored) {
    struct cursor in = cursor_at(stored, 4);
    uint64_t size = __builtin_bswap64(cursor_u64(&in));
    return (struct section){
        .stored = {in.at, in.left}, .compression = COMPRESSION_ZLIB, .size = size};
}

static void find_content(struct elf_file *file, struct elf_section *section) {
    if (section->header.sh_type == SHT_NOBITS || section->header.sh_type == SHT_NULL)
        return;
    struct cursor in = cursor_at(file->bytes, section->header.sh_offset);
    struct span stored = cursor_take(&in, section->header.sh_size);
    if (in.failed)
        file->damaged = true;
    else if (section->header.sh_flags & SHF_COMPRESSED)
        section->content = compressed_content(stored, file->word_size);
    else if (text_starts_with(section->name, ".zdebug_"))
        section->content = zdebug_content(stored);
    else if (strcmp(section->name, ".gnu_debugdata") == 0)
        section->content = (struct section){.stored = stored,
                                            .compression = COMPRESSION_XZ,
                                            .size = (uint64_t)stored.size * MINI_DEBUG_RATIO_LIMIT};
    else
        section->content = (struct section){.stored = stored, .size = stored.size};
}

static void read_sections(struct elf_file *file, const GElf_Ehdr *header) {
    size_t count = 0, names_index = 0;
    if (elf_getshdrnum(file->elf, &count) != 0 || elf_getshdrstrndx(file->elf, &names_index) != 0 ||
        names_index >= count) {
        file->damaged = header->e_shoff != 0;
        return;
    }
    vec_resize(&file->sections, count);
    for (size_t i = 0; i < count; i++) {
        file->sections.items[i].name = "";
        if (!gelf_getshdr(elf_getscn(file->elf, i), &file->sections.items[i].header))
            file->damaged = true;
    }
    const GElf_Shdr *names_header = &file->sections.items[names_index].header;
    struct cursor in = cursor_at(file->bytes, names_header->sh_offset);
    struct span names = cursor_take(&in, names_header->sh_size);
    vec_for_each (section, &file->sections) {
        struct cursor name = cursor_at(names, section->header.sh_name);
        section->name = cursor_string(&name);
        file->damaged |= name.failed;
        find_content(file, section);
    }
}

static void add_pe_section(struct elf_file *file, struct pe_section section, uint32_t type) {
    const char *name = arena_copy(&file->names, section.name.data, section.name.size);
    /* A debug file has a .text without content. Other empty code is for a packer to fill. */
    bool is_code = section.executable && (section.size || strcmp(name, ".text") == 0);
    vec_push(&file->sections, (struct elf_section){
                                  .name = name,
                                  .header = {.sh_type = section.size ? type : SHT_NOBITS,
                                             .sh_flags = (is_code ? SHF_EXECINSTR : 0U) |
                                                         (section.discardable ? 0U : SHF_ALLOC),
                                             .sh_addr = section.address,
                                             .sh_offset = section.offset,
                                             .sh_size = section.size},
                              });
    find_content(file, vec_last(&file->sections));
}

/* Its sections keep their order, and COFF's symbols come last, as one more. */
static struct error *parse_pe(struct span bytes, const char *path, struct elf_file **result) {
    struct pe_file pe;
    struct error *error = pe_parse(bytes, &pe);
    if (error)
        return error;
    struct elf_file *file = *result = memory_new(1, sizeof *file);
    *file = (struct elf_file){
        .path = string_copy(path), .bytes = bytes, .pe = pe, .machine = EM_X86_64, .word_size = 8};
    for (size_t i = 0; i < pe.section_count; i++)
        add_pe_section(file, pe_section(&pe, i), SHT_PROGBITS);
    if (pe.symbols.size)
        add_pe_section(file,
                       (struct pe_section){.name = {(const uint8_t *)"", 0},
                                           .offset = (uint64_t)(pe.symbols.data - bytes.data),
                                           .size = pe.symbols.size,
                                           .discardable = true},
                       SHT_SYMTAB);
    return NULL;
}

static void start_libelf(void) {
    elf_version(EV_CURRENT);
}

struct error *elf_file_parse(struct span bytes, const char *path, struct elf_file **result) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    if (pe_has_magic(bytes))
        return parse_pe(bytes, path, result);
    if (bytes.size < EI_NIDENT || memcmp(bytes.data, ELFMAG, SELFMAG) != 0)
        return error_new("not an ELF file");
    if (bytes.data[EI_DATA] != ELFDATA2LSB)
        return error_new("not a little-endian ELF file");
    Elf *elf = elf_memory((char *)bytes.data, bytes.size);
    GElf_Ehdr header;
    if (!elf || !gelf_getehdr(elf, &header)) {
        elf_end(elf);
        return error_new("its ELF header is damaged");
    }
    struct elf_file *file = memory_new(1, sizeof *file);
    *file = (struct elf_file){
        .path = string_copy(path),
        .bytes = bytes,
        .elf = elf,
        .machine = header.e_machine,
        .word_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
    };
    read_sections(file, &header);
    *result = file;
    return NULL;
}

/* Anyone can make a file with another's build ID and checksums, but not with its owner and inode.
 */
static void allow_caching(struct elf_file *file, const struct stat *status) {
    struct identity id = elf_file_build_id(file);
    AUTO(buffer_free) struct buffer key = {0};
    for (size_t i = 0; i < id.size; i++)
        buffer_printf(&key, "%02x", id.bytes[i]);
    buffer_printf(&key, " owned by %u at %" PRIu64 ":%" PRIu64, status->st_uid,
                  (uint64_t)status->st_dev, (uint64_t)status->st_ino);
    const char *kept = arena_string(&file->names, buffer_string(&key));
    vec_for_each (section, &file->sections)
        section->content.file_key = kept;
}

struct error *elf_file_open(int fd, const char *path, struct elf_file **file) {
    struct span bytes;
    struct error *error = file_map(fd, &bytes);
    if (!error)
        error = elf_file_parse(bytes, path, file);
    if (error) {
        file_unmap(&bytes);
        return error;
    }
    (*file)->mapped = true;
    struct stat status;
    if (fstat(fd, &status) != 0)
        status = (struct stat){.st_uid = OWNER_UNKNOWN};
    else
        allow_caching(*file, &status);
    (*file)->owner = status.st_uid;
    (*file)->mode = status.st_mode;
    if (status.st_mtim.tv_sec > 0)
        (*file)->changed_ns =
            (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec;
    return NULL;
}

void elf_file_close(struct elf_file *file) {
    if (!file)
        return;
    vec_for_each (section, &file->sections)
        section_free(&section->content);
    vec_free(&file->sections);
    arena_free(&file->names);
    elf_end(file->elf);
    if (file->mapped)
        file_unmap(&file->bytes);
    free(file->path);
    free(file);
}

struct elf_section *elf_file_section(const struct elf_file *file, const char *name) {
    vec_for_each (section, &file->sections)
        if (section->content.size &&
            (strcmp(section->name, name) == 0 || (text_starts_with(section->name, ".zdebug_") &&
                                                  strcmp(section->name + 2, name + 1) == 0)))
            return section;
    return NULL;
}

struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type) {
    vec_for_each (section, &file->sections)
        if (section->content.size && section->header.sh_type == type)
            return section;
    return NULL;
}

struct span elf_file_section_bytes(const struct elf_file *file, const char *name) {
    struct elf_section *section = elf_file_section(file, name);
    return section ? section_bytes(&section->content) : (struct span){0};
}

struct span elf_file_bytes_at(const struct elf_file *file, uint64_t address) {
    vec_for_each (section, &file->sections)
        if ((section->header.sh_flags & SHF_ALLOC) &&
            address - section->header.sh_addr < section->content.stored.size) {
            struct cursor in =
                cursor_at(section->content.stored, address - section->header.sh_addr);
            return (struct span){in.at, in.left};
        }
    return (struct span){0};
}

const struct elf_section *elf_file_code_section(const struct elf_file *file, uint64_t address) {
    vec_for_each (section, &file->sections) {
        uint64_t start = section->header.sh_addr, end = start + section->content.stored.size;
        if ((section->header.sh_flags & SHF_EXECINSTR) && start <= address && address < end)
            return section;
    }
    return NULL;
}

static struct span take_padded(struct cursor *in, uint32_t size) {
    struct span bytes = cursor_take(in, size);
    cursor_skip(in, -size & 3);
    return bytes;
}

struct identity elf_file_build_id(const struct elf_file *file) {
    struct identity identity = {0};
    vec_for_each (section, &file->sections) {
        struct cursor in = cursor_of(section->content.stored);
        while (section->header.sh_type == SHT_NOTE && in.left) {
            uint32_t owner_size = cursor_u32(&in), size = cursor_u32(&in), type = cursor_u32(&in);
            struct span owner = take_padded(&in, owner_size), id = take_padded(&in, size);
            if (type != NT_GNU_BUILD_ID || owner.size != 4 || memcmp(owner.data, "GNU", 4) != 0 ||
                !id.size || id.size > sizeof identity.bytes)
                continue;
            identity = (struct identity){.kind = IDENTITY_BUILD_ID, .size = (uint8_t)id.size};
            memcpy(identity.bytes, id.data, id.size);
            return identity;
        }
    }
    return identity;
}

const char *elf_file_damaged_section(const struct elf_file *file) {
    vec_for_each (section, &file->sections)
        if (section->content.damaged)
            return section->name;
    return NULL;
}
