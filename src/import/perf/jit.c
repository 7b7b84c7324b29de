#include "import/perf/jit.h"

#include "base/clock.h"
#include "base/file.h"
#include "track/jit/jit_files.h"

#include <fcntl.h>
#include <unistd.h>

/* perf takes a while to finish its file, and some JITs write their map only when asked. */
#define FINISHING_TIME (60 * SECOND)
#define ASKING_TIME (600 * SECOND)

/* Nothing in a map tells whose it is but the pid, and pids are reused. */
struct plausible_times {
    uint64_t written_after, created_before;
};

static int open_map(const struct perf_scene *scene, struct plausible_times times, uint32_t pid) {
    AUTO_FREE char *name = string_format("perf-%u.map", pid);
    AUTO_CLOSE int folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    AUTO_CLOSE int fd = jit_file_open(folder, name, &status);
    if (fd < 0)
        return -1;
    /* Root records anyone's processes; others only their own. */
    uint64_t written = timespec_ns(status.st_mtim);
    if ((scene->owner && status.st_uid != scene->owner) || written < times.written_after ||
        (file_birth_ns(fd) ?: written) > times.created_before)
        return -1;
    return file_take(&fd);
}

static void close_map(struct jit_file *map) {
    file_close(&map->fd);
    jit_table_free(&map->table);
}

static int by_pid(const void *a, const void *b) {
    return COMPARE(((const struct nameless_frame *)a)->pid,
                   ((const struct nameless_frame *)b)->pid);
}

void perf_jit_write_names(const struct perf_scene *scene, struct file_origin *origin,
                          uint64_t duration_ns, bool is_command, struct writer *writer) {
    if (!origin->jit_frames.len || !scene_is_this_boot(scene))
        return;
    uint64_t now = clock_read(CLOCK_REALTIME), end = scene->is_piped ? now : scene->written;
    uint64_t start = end - duration_ns - FINISHING_TIME;
    if (scene->created > start && scene->created <= end - duration_ns)
        start = scene->created;
    struct plausible_times times = {is_command ? start : now - clock_read(CLOCK_BOOTTIME),
                                    end + ASKING_TIME};
    vec_sort(&origin->jit_frames, by_pid);
    AUTO(close_map) struct jit_file map = {.fd = -1};
    uint32_t pid = 0;
    bool has_names = false;
    vec_for_each (frame, &origin->jit_frames) {
        if (frame->pid != pid) {
            close_map(&map);
            pid = frame->pid;
            map = (struct jit_file){open_map(scene, times, pid)};
            AUTO(file_unmap) struct span content = {0};
            if (map.fd >= 0)
                error_free(file_map(map.fd, &content));
            jit_table_read_map(&map.table, content, 0);
        }
        const struct jit_code *code = jit_table_find(&map.table, frame->address, UINT64_MAX);
        if (!code)
            continue;
        AUTO_FREE char *name = jit_file_name(&map, code);
        writer_symbol(writer, &(struct symbol_info){frame->module, frame->address, 1, name, ""});
        has_names = true;
    }
    if (has_names)
        writer_note(
            writer,
            &(struct note){"jit-names-unchecked",
                           "generated code is named from /tmp/perf-PID.map, which has no times: "
                           "where the JIT reused an address, the last name stands for all",
                           "scorch record, which reads the map as it grows"});
}
