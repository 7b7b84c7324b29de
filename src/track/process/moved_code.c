#include "track/process/moved_code.h"

#include "base/file.h"
#include "base/text.h"
#include "image/layout.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define PAGE_IS_IN_MEMORY_OR_SWAP (UINT64_C(3) << 62)

enum {
    PROBES = 16,
    PROBE_SIZE = 256,
    AUXILIARY_VECTOR_LIMIT = 4096,
    MOVED_SEGMENTS_LIMIT = 3,
    LARGEST_GAP = 4 << 20, /* between segments that are aligned to huge pages */
};

bool moved_code_may_be_in(const struct tracked_module *module) {
    /* A copy that begins with the file's headers passes for an ELF file, but has no sections. */
    const struct image *image = module ? module->module.image : NULL;
    return !module || (module->module.kind == MODULE_FILE &&
                       !(image && (image->text_address || image_is_pe(image))));
}

bool moved_code_may_be_of(const struct tracked_module *module, const struct tracked_module *file) {
    if (file->module.kind != MODULE_FILE || !module)
        return file->module.kind == MODULE_FILE;
    if (!file->module.image || strcmp(module->path, file->path) == 0)
        return false;
    struct identity id = image_build_id(file->module.image);
    return !module->build_id.size || identity_equal(&module->build_id, &id);
}

static bool is_filler(const uint8_t *bytes, size_t size) {
    return memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Reading untouched memory would map the page of zeros, which can cost the program its huge page.
 */
static bool is_touched(int page_map, uint64_t address) {
    uint64_t entry, page = address / (uint64_t)getpagesize();
    return pread(page_map, &entry, sizeof entry, (off_t)(page * sizeof entry)) != sizeof entry ||
           entry & PAGE_IS_IN_MEMORY_OR_SWAP;
}

static int open_of_thread(uint32_t tid, const char *name) {
    AUTO_FREE char *path = string_format("/proc/%u/%s", tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

enum code_verdict moved_code_compare(uint32_t tid, const struct mapping *place, bool is_anonymous) {
    AUTO_CLOSE int memory = open_of_thread(tid, "mem");
    AUTO_CLOSE int page_map = is_anonymous ? open_of_thread(tid, "pagemap") : -1;
    struct cursor in = cursor_at(tracked(place->module)->file.bytes, place->offset);
    uint64_t size = place->end - place->start < in.left ? place->end - place->start : in.left;
    uint64_t step = size / PROBES > PROBE_SIZE ? size / PROBES : PROBE_SIZE;
    unsigned same = 0, different = 0;
    for (uint64_t at = 0; at + PROBE_SIZE <= size; at += step) {
        uint8_t found[PROBE_SIZE];
        if (!is_touched(page_map, place->start + at))
            continue;
        if (pread(memory, found, PROBE_SIZE, (off_t)(place->start + at)) != PROBE_SIZE)
            return CODE_UNREADABLE;
        if (!is_filler(found, PROBE_SIZE))
            ++*(memcmp(found, in.at + at, PROBE_SIZE) == 0 ? &same : &different);
    }
    if (!same && !different)
        return size < PROBE_SIZE ? CODE_UNREADABLE : CODE_BLANK;
    /* Breakpoints, probes and patches change a little of any code. */
    return same >= 3 * different ? CODE_SAME : CODE_DIFFERENT;
}

static uint64_t page_start(uint64_t address) {
    return address - address % (uint64_t)getpagesize();
}

/* `bias` is how far above its own addresses the file was loaded. */
static void add_places(struct tracked_module *file, uint64_t bias, const struct map_event *event,
                       place_vec *places) {
    vec_for_each (segment, image_segments(file->module.image)) {
        struct mapping place = {
            .start = bias + page_start(segment->address),
            .end =
                bias + page_start(segment->address + segment->size + (uint64_t)getpagesize() - 1),
            .offset = segment->offset - (segment->address - page_start(segment->address)),
            .module = &file->module,
        };
        if (segment->executable && place.start < event->start + event->size &&
            event->start < place.end)
            vec_push(places, place);
    }
}

void moved_code_of_pe_file(struct tracked_module *file, const struct map_event *event,
                           place_vec *places) {
    const struct image *image = file ? file->module.image : NULL;
    if (image && image_is_pe(image) && !event->offset &&
        event->size < image->pe.headers_size + (uint64_t)getpagesize())
        add_places(file, event->start - image->pe.base,
                   &(struct map_event){.start = event->start, .size = image->pe.memory_size},
                   places);
}

bool moved_code_is_pe_section(const struct mapping *place, const struct map_event *event) {
    const struct image *image = place->module->image;
    return image && image_is_pe(image) && event->start == place->start &&
           event->size == place->end - place->start;
}

static struct tracked_module *whole_file_of(struct modules *modules,
                                            const struct map_event *event) {
    struct tracked_module *file = modules_for_mapping(modules, event, event->pid);
    return file && file->module.kind == MODULE_FILE && file->module.image &&
                   !moved_code_may_be_in(file)
               ? file
               : NULL;
}

/* Segments can share a page of the file. The one next to the code is the first that fits. */
static bool add_neighbour(struct modules *modules, const struct map_event *neighbour,
                          const struct map_event *event, place_vec *places) {
    struct tracked_module *file = neighbour->inode ? whole_file_of(modules, neighbour) : NULL;
    if (!file)
        return false;
    size_t before = places->len;
    vec_for_each (segment, image_segments(file->module.image))
        if (places->len == before && segment->executable != neighbour->is_data &&
            page_start(segment->offset) <= neighbour->offset &&
            neighbour->offset < segment->offset + segment->size)
            add_places(file,
                       neighbour->start - neighbour->offset + segment->offset - segment->address,
                       event, places);
    return true;
}

/* Walks in `direction`, 1 or -1, over other segments that were moved, up to the first file. */
static void add_side(struct modules *modules, const map_event_vec *all, size_t index, int direction,
                     place_vec *places) {
    size_t near = index, far = index + (size_t)direction;
    for (int steps = 0; steps < MOVED_SEGMENTS_LIMIT && far < all->len; steps++) {
        const struct map_event *low = &all->items[direction > 0 ? near : far];
        if (low[1].start - (low->start + low->size) > LARGEST_GAP ||
            add_neighbour(modules, &all->items[far], &all->items[index], places))
            return;
        near = far;
        far += (size_t)direction;
    }
}

void moved_code_near(struct modules *modules, const map_event_vec *all, size_t index,
                     place_vec *places) {
    add_side(modules, all, index, -1, places);
    add_side(modules, all, index, 1, places);
}

void moved_code_of_program(struct modules *modules, const struct map_event *thread,
                           place_vec *places) {
    AUTO_FREE char *link = string_format("/proc/%u/exe", thread->tid);
    AUTO_FREE char *vector_path = string_format("/proc/%u/auxv", thread->tid);
    AUTO(buffer_free) struct buffer vector = {0};
    char path[PATH_MAX] = "";
    struct stat status;
    if (readlink(link, path, sizeof path - 1) <= 0 || stat(link, &status) != 0 ||
        !file_read(vector_path, AUXILIARY_VECTOR_LIMIT, &vector))
        return;
    struct map_event everything = {.pid = thread->pid,
                                   .tid = thread->tid,
                                   .size = UINT64_MAX,
                                   .path = path,
                                   .device = status.st_dev,
                                   .inode = status.st_ino};
    struct tracked_module *file = whole_file_of(modules, &everything);
    if (!file)
        return;
    size_t word = image_arch(file->module.image)->word_size;
    for (struct cursor in = cursor_of(buffer_span(&vector)); in.left >= 2 * word;) {
        uint64_t type = cursor_uint(&in, word), value = cursor_uint(&in, word);
        if (type == AT_ENTRY)
            add_places(file, value - file->module.image->entry, &everything, places);
    }
}
