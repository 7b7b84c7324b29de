/* Lets tests and the benchmark name chosen addresses, on any host and without sampling.
 *
 *   names_helper make RECORDING ELF [SLIDE SYMBOL ADDRESS] < addresses
 *       writes a recording with a sample at each address of ELF; with SLIDE, as a kernel's
 *   names_helper show RECORDING
 *       prints MODULE ADDRESS, then FUNCTION FILE LINE from the innermost outwards, between tabs */
#include "base/file.h"
#include "recording/recording.h"
#include "recording/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

static void add_samples(struct writer *writer, uint32_t module, const segment_vec *segments,
                        uint64_t slide) {
    uint8_t event = writer_event(
        writer, &(struct event_info){"cpu-clock", UNIT_NANOSECONDS, EVENT_CPU_TIME, 1000, 1000000});
    uint32_t process = writer_process(writer, &(struct process_info){1, 0, "made"});
    uint32_t thread = writer_thread(writer, &(struct thread_info){process, 1, "made"});
    char line[32];
    while (fgets(line, sizeof line, stdin)) {
        uint64_t address = strtoull(line, NULL, 16), offset = address + slide;
        if (!slide && !segments_offset(segments, address, &offset))
            continue;
        uint32_t stack = writer_stack(writer, 0, writer_frame(writer, module, offset, 0, NULL));
        writer_sample(writer, &(struct sample){0, 1000000, thread, stack, 0, event});
    }
}

static struct error *make(const char *path, const char *elf, char **kernel) {
    AUTO_CLOSE int in = file_open_regular(elf);
    AUTO_CLOSE int out = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (in < 0 || out < 0)
        return error_errno(errno, "cannot open %s", in < 0 ? elf : path);
    AUTO(file_unmap) struct span bytes = {0};
    struct image *image;
    struct error *error = file_map(in, &bytes);
    if (error || (error = image_open(bytes, &image)))
        return error;
    const char *arch = image_arch(image)->name;
    struct writer *writer = writer_new(out, 1 << 20);
    writer_run(writer, &(struct run_info){"names_helper", arch, "", "", "", 1, .target = elf});
    struct module_info info = {
        MODULE_FILE, elf, arch, image_identity(image), *image_segments(image), ""};
    if (kernel)
        info = (struct module_info){MODULE_KERNEL, "[kernel]", arch, info.identity, .problem = ""};
    uint32_t module = writer_module(writer, &info);
    uint64_t slide = kernel ? strtoull(kernel[0], NULL, 16) : 0;
    if (kernel)
        writer_symbol(writer, &(struct symbol_info){module, strtoull(kernel[2], NULL, 16) + slide,
                                                    1, kernel[1], ""});
    add_samples(writer, module, image_segments(image), slide);
    writer_end(writer, &(struct run_end){END_EXITED});
    error = writer_flush(writer);
    writer_free(writer);
    image_close(image);
    return error;
}

static void show_frame(const struct recorded_module *module, uint64_t offset) {
    const struct names *names = module->names;
    const struct named_offset *at = names ? names_find(names, offset) : NULL;
    uint64_t address;
    if (!segments_address(&module->info.segments, offset, &address))
        address = offset;
    printf("%s\t%" PRIx64, module->info.path, address);
    for (uint32_t i = 0; at && i < at->place_count; i++) {
        const struct place *place = &names->places.items[at->first_place + i];
        printf("\t%s\t%s\t%" PRIu32,
               interned(&names->strings, names->functions.items[place->function].name),
               interned(&names->strings, place->file), place->line);
    }
    putchar('\n');
}

static struct error *show(const char *path) {
    struct recording *recording;
    struct error *error = recording_open(path, &recording);
    if (error)
        return error;
    vec_for_each (frame, &recording->frames)
        show_frame(&recording->modules.items[frame->module], frame->offset);
    recording_free(recording);
    return NULL;
}

int main(int argc, char **argv) {
    struct error *error;
    if (argc == 3 && strcmp(argv[1], "show") == 0)
        error = show(argv[2]);
    else if ((argc == 4 || argc == 7) && strcmp(argv[1], "make") == 0)
        error = make(argv[2], argv[3], argc == 7 ? argv + 4 : NULL);
    else
        error = error_new("usage: names_helper make RECORDING ELF | show RECORDING");
    if (!error)
        return 0;
    error_print(error, stderr);
    error_free(error);
    return 1;
}
