#include "image/go_table.h"
#include "image/layout.h"

#include <elf.h>

enum {
    SEGMENT_LIMIT = 256,
    NOTE_BYTES_LIMIT = 4096, /* searched in each segment or section of notes */
    NOTE_AREA_LIMIT = 64,
    GO_BUILD_ID_NOTE = 4,
};

struct header_table {
    uint64_t offset, count, entry_size;
};

struct reader {
    struct image *image;
    size_t word;
    struct header_table segments, sections;
    uint32_t names_section;
    unsigned note_areas;
};

struct section {
    uint32_t name, type, link;
    uint64_t flags, address, offset, size, alignment;
};

/* As much of the range as the file holds. */
static struct span file_range(const struct image *image, uint64_t offset, uint64_t size) {
    struct cursor in = cursor_at(image->bytes, offset);
    return cursor_take(&in, size < in.left ? size : in.left);
}

static struct cursor header_at(const struct reader *reader, const struct header_table *table,
                               uint64_t index) {
    struct cursor in = cursor_at(reader->image->bytes, table->offset);
    cursor_skip(&in, index * table->entry_size);
    return in;
}

static bool span_is(struct span span, const char *bytes, size_t size) {
    return span.size == size && memcmp(span.data, bytes, size) == 0;
}

static void read_notes(struct reader *reader, struct span notes, uint64_t alignment) {
    if (++reader->note_areas > NOTE_AREA_LIMIT)
        return;
    size_t padding = alignment == 8 ? 7 : 3;
    struct cursor in = cursor_of(notes);
    while (in.left && notes.size - in.left < NOTE_BYTES_LIMIT) {
        uint32_t name_size = cursor_u32(&in), size = cursor_u32(&in), type = cursor_u32(&in);
        struct span name = cursor_take(&in, name_size);
        cursor_skip(&in, (in.left - notes.size) & padding);
        struct span content = cursor_take(&in, size);
        if (in.failed)
            return;
        cursor_skip(&in, (in.left - notes.size) & padding);
        if (type == NT_GNU_BUILD_ID && span_is(name, "GNU", 4))
            reader->image->gnu_build_id = content;
        if (type == GO_BUILD_ID_NOTE && span_is(name, "Go\0", 4))
            reader->image->go_build_id = content;
    }
}

static struct error *read_segment(struct reader *reader, uint64_t index) {
    struct image *image = reader->image;
    size_t word = reader->word;
    struct cursor in = header_at(reader, &reader->segments, index);
    uint32_t type = cursor_u32(&in);
    uint32_t flags = word == 8 ? cursor_u32(&in) : 0;
    uint64_t offset = cursor_uint(&in, word), address = cursor_uint(&in, word);
    cursor_skip(&in, word);
    uint64_t size = cursor_uint(&in, word);
    uint64_t memory_end = address + cursor_uint(&in, word);
    if (word == 4)
        flags = cursor_u32(&in);
    uint64_t alignment = cursor_uint(&in, word);
    if (in.failed)
        return error_new("its program headers are cut off");

    struct loaded_bytes content = {file_range(image, offset, size), address};
    if (type == PT_LOAD) {
        if (image->segments.len == SEGMENT_LIMIT)
            return error_new("it has more than %d loadable segments", SEGMENT_LIMIT);
        if (offset + size < offset || address + size < address)
            return error_new("one of its segments has an impossible size");
        vec_push(&image->segments, (struct segment){offset, address, size, (flags & PF_X) != 0});
        image->memory_end = memory_end > image->memory_end ? memory_end : image->memory_end;
    } else if (type == PT_NOTE) {
        read_notes(reader, content.bytes, alignment);
    } else if (type == PT_GNU_EH_FRAME) {
        image->eh_frame_header = content;
    } else if (type == PT_ARM_EXIDX && image->arch->id == ARCH_ARMV7) {
        image->arm_index = content;
    }
    return NULL;
}

static bool read_section(const struct reader *reader, uint64_t index, struct section *section) {
    struct cursor in = header_at(reader, &reader->sections, index);
    section->name = cursor_u32(&in);
    section->type = cursor_u32(&in);
    section->flags = cursor_uint(&in, reader->word);
    section->address = cursor_uint(&in, reader->word);
    section->offset = cursor_uint(&in, reader->word);
    section->size = cursor_uint(&in, reader->word);
    section->link = cursor_u32(&in);
    cursor_skip(&in, 4);
    section->alignment = cursor_uint(&in, reader->word);
    return !in.failed;
}

static bool is_named(struct span names, const struct section *section, const char *name) {
    struct cursor in = cursor_at(names, section->name);
    return span_is(cursor_take(&in, strlen(name) + 1), name, strlen(name) + 1);
}

static struct symbol_section with_names(const struct reader *reader, const struct section *section,
                                        struct span entries) {
    struct section names;
    if (!read_section(reader, section->link, &names))
        return (struct symbol_section){0};
    return (struct symbol_section){entries, file_range(reader->image, names.offset, names.size)};
}

static void use_section(struct reader *reader, struct span names, const struct section *section) {
    struct image *image = reader->image;
    if (section->type == SHT_NOBITS || section->flags & SHF_COMPRESSED)
        return;
    struct loaded_bytes content = {file_range(image, section->offset, section->size),
                                   section->address};
    if (section->type == SHT_NOTE && !image->gnu_build_id.size)
        read_notes(reader, content.bytes, section->alignment);
    else if (section->type == SHT_DYNSYM)
        image->exports = with_names(reader, section, content.bytes);
    else if (section->type == SHT_SYMTAB)
        image->symbols = with_names(reader, section, content.bytes);
    else if (section->type == SHT_GNU_HASH)
        image->gnu_hash = content.bytes;
    else if (is_named(names, section, ".text"))
        image->text_address = section->address;
    else if (is_named(names, section, ".eh_frame"))
        image->eh_frame.table = content;
    else if (is_named(names, section, ".debug_frame"))
        image->debug_frame.table = content;
    else if (is_named(names, section, ".gopclntab") ||
             is_named(names, section, ".data.rel.ro.gopclntab"))
        image->go_lines = content;
    else if (is_named(names, section, ".go.module") ||
             (is_named(names, section, ".noptrdata") && !image->go_module.bytes.size))
        image->go_module = content;
    else if (is_named(names, section, ".rela.dyn"))
        image->relocations = content.bytes;
}

/* A program runs without its sections, so broken ones are no error. */
static void read_sections(struct reader *reader) {
    struct section first, names, section;
    if (!reader->sections.offset || reader->sections.entry_size < 16 + 6 * reader->word ||
        !read_section(reader, 0, &first))
        return;
    uint64_t count = reader->sections.count ? reader->sections.count : first.size;
    uint32_t names_index = reader->names_section == SHN_XINDEX ? first.link : reader->names_section;
    if (!read_section(reader, names_index, &names))
        return;
    for (uint64_t i = 1; i < count && read_section(reader, i, &section); i++)
        use_section(reader, file_range(reader->image, names.offset, names.size), &section);
}

static struct error *read_file_header(struct reader *reader) {
    struct image *image = reader->image;
    struct cursor in = cursor_of(image->bytes);
    struct span ident = cursor_take(&in, EI_NIDENT);
    if (!ident.size || memcmp(ident.data, ELFMAG, SELFMAG) != 0)
        return error_new("it is not an ELF file");
    if (ident.data[EI_DATA] != ELFDATA2LSB)
        return error_new("it is not a little-endian ELF file");
    reader->word = ident.data[EI_CLASS] == ELFCLASS64 ? 8 : 4;

    cursor_skip(&in, 2);
    uint16_t machine = cursor_u16(&in);
    cursor_skip(&in, 4);
    image->entry = cursor_uint(&in, reader->word);
    reader->segments.offset = cursor_uint(&in, reader->word);
    reader->sections.offset = cursor_uint(&in, reader->word);
    cursor_skip(&in, 6);
    reader->segments.entry_size = cursor_u16(&in);
    reader->segments.count = cursor_u16(&in);
    reader->sections.entry_size = cursor_u16(&in);
    reader->sections.count = cursor_u16(&in);
    reader->names_section = cursor_u16(&in);
    if (in.failed)
        return error_new("its ELF header is cut off");

    image->arch = arch_by_elf_machine(machine);
    if (!image->arch || image->arch->word_size != reader->word)
        return error_new(
            "it is for a processor that Scorch does not know (%zu-bit, ELF machine %u)",
            reader->word * 8, machine);
    return NULL;
}

/* Its segments are its headers, and then the sections that strip leaves. */
static struct error *open_pe(struct span bytes, struct image **result) {
    struct pe_file pe;
    struct error *err = pe_parse(bytes, &pe);
    if (err)
        return err;
    struct image *image = *result = memory_new(1, sizeof *image);
    *image = (struct image){.bytes = bytes,
                            .arch = arch_by_elf_machine(EM_X86_64),
                            .memory_end = pe.base + pe.memory_size,
                            .pe = pe};
    vec_push(&image->segments, (struct segment){.address = pe.base, .size = pe.headers_size});
    for (size_t i = 0; i < pe.section_count; i++) {
        struct pe_section section = pe_section(&pe, i);
        if (!section.size || (section.discardable && !section.executable))
            continue;
        vec_push(&image->segments, (struct segment){.offset = section.offset,
                                                    .address = section.address,
                                                    .size = section.size,
                                                    .executable = section.executable});
    }
    return NULL;
}

struct error *image_open(struct span bytes, struct image **image) {
    if (pe_has_magic(bytes))
        return open_pe(bytes, image);
    struct reader reader = {.image = memory_new(1, sizeof **image)};
    reader.image->bytes = bytes;
    struct error *err = read_file_header(&reader);
    for (uint64_t i = 0; !err && i < reader.segments.count; i++)
        err = read_segment(&reader, i);
    if (err) {
        image_close(reader.image);
        return err;
    }
    read_sections(&reader);
    go_table_locate(reader.image);
    *image = reader.image;
    return NULL;
}

struct image *image_of_generated_code(const struct arch *arch, struct loaded_bytes code,
                                      struct loaded_bytes eh_frame) {
    struct image *image = memory_new(1, sizeof *image);
    *image = (struct image){
        .bytes = code.bytes, .arch = arch, .is_generated = true, .eh_frame.table = eh_frame};
    vec_push(&image->segments, (struct segment){
                                   .address = code.address,
                                   .size = code.bytes.size,
                                   .executable = true,
                               });
    return image;
}

void image_close(struct image *image) {
    if (!image)
        return;
    vec_free(&image->segments);
    vec_free(&image->eh_frame.index);
    vec_free(&image->debug_frame.index);
    free(image);
}

const struct arch *image_arch(const struct image *image) {
    return image->arch;
}

uint64_t image_memory_end(const struct image *image) {
    return image->memory_end;
}

const segment_vec *image_segments(const struct image *image) {
    return &image->segments;
}

static void replace_frame_table(struct frame_table *frames, struct loaded_bytes table) {
    vec_free(&frames->index);
    *frames = (struct frame_table){.table = table};
}

void image_set_debug_frame(struct image *image, struct span debug_frame) {
    replace_frame_table(&image->debug_frame, (struct loaded_bytes){debug_frame, 0});
}

void image_borrow_tables(struct image *image, const struct image *donor) {
    if (donor->arch != image->arch)
        return;
    if (!image->debug_frame.table.bytes.size)
        replace_frame_table(&image->debug_frame, donor->debug_frame.table);
    if (!image->eh_frame.table.bytes.size)
        replace_frame_table(&image->eh_frame, donor->eh_frame.table);
    if (!image->arm_index.bytes.size)
        image->arm_index = donor->arm_index;
}
