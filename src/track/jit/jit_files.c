#include "track/jit/jit_files.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/file_rights.h"
#include "base/text.h"
#include "track/process/mounts.h"
#include "track/process/proc.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLOCK_SLACK (50 * MILLISECOND) /* start times and file times are both coarse */

enum {
    PIECE_BYTES_LIMIT = 16 << 20,
    TOLD_BYTES_LIMIT = 256 << 20,
};

void jit_files_init(struct jit_files *files, uint32_t pid) {
    *files = (struct jit_files){.map.fd = -1, .dump.fd = -1, .told.fd = -1};
    uint64_t inner_pid;
    files->inner_pid = proc_status_number(pid, "NSpid", &inner_pid) ? (uint32_t)inner_pid : pid;
    if (!proc_owner(pid, &files->uid))
        files->uid = geteuid();
    struct proc_status status;
    uint64_t age =
        proc_read_status(pid, &status) ? clock_read(CLOCK_BOOTTIME) - status.started_ns : SECOND;
    files->started_unix_ns = clock_read(CLOCK_REALTIME) - age - CLOCK_SLACK;

    AUTO_FREE char *tmp = string_format("/proc/%u/root/tmp", pid);
    files->tmp_folder = open(tmp, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (files->tmp_folder < 0 && files->inner_pid == pid)
        files->tmp_folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
    mount_step_aside(&files->tmp_folder, pid);
}

static void forget_pieces(struct jit_file *file) {
    for (struct map_entry *entry = NULL; (entry = map_next(&file->pieces, entry));)
        jit_piece_free(entry->pointer);
    map_free(&file->pieces);
    file->piece_bytes = 0;
}

static void forget_code(struct jit_file *file) {
    forget_pieces(file);
    jit_table_free(&file->table);
}

static void close_file(struct jit_file *file) {
    file_close(&file->fd);
    forget_code(file);
    file->size = 0;
}

void jit_files_free(struct jit_files *files) {
    file_close(&files->tmp_folder);
    close_file(&files->map);
    close_file(&files->dump);
    close_file(&files->told);
}

int jit_file_open(int folder, const char *path, struct stat *status) {
    AUTO_CLOSE int fd = file_open_without_links(folder, path);
    return fd >= 0 && fstat(fd, status) == 0 && status->st_nlink == 1 ? file_take(&fd) : -1;
}

static int open_announcement(const struct jit_files *files, int folder, const char *path) {
    struct stat status;
    AUTO_CLOSE int fd = jit_file_open(folder, path, &status);
    if (fd < 0 || status.st_uid != files->uid ||
        (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec <
            files->started_unix_ns)
        return -1;
    return file_take(&fd);
}

bool jit_is_dump(const char *path) {
    return text_starts_with(path_base(path), "jit-") && text_ends_with(path, ".dump");
}

void jit_files_add_dump(struct jit_files *files, const struct map_event *event) {
    AUTO_FREE char *inside = string_format("/proc/%u/root", event->tid);
    const char *roots[] = {inside, "/"};
    for (size_t i = 0; i < ARRAY_LEN(roots) && files->dump.fd < 0; i++) {
        AUTO_CLOSE int root = open(roots[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        files->dump.fd = open_announcement(files, root, event->path);
        mount_step_aside(&files->dump.fd, event->tid);
    }
}

static uint64_t hash_before(struct span content, uint64_t end) {
    struct cursor in = cursor_at(content, end < 64 ? 0 : end - 64);
    struct span last = cursor_take(&in, end < 64 ? end : 64);
    return hash_bytes(last.data, last.size, 0);
}

/* False if the file is as it was. One that was written anew, as `jcmd Compiler.perfmap` does, is
 * read from its start again. */
static bool map_changed_file(struct jit_file *file, struct span *content) {
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0 || (uint64_t)status.st_size == file->size)
        return false;
    error_free(file_map(file->fd, content));
    if (hash_before(*content, file->size) != file->last_bytes_hash)
        forget_code(file);
    file->size = content->size;
    file->last_bytes_hash = hash_before(*content, content->size);
    return true;
}

static void read_dump(struct jit_file *file) {
    AUTO(file_unmap) struct span content = {0};
    if (map_changed_file(file, &content))
        jit_table_read_dump(&file->table, content);
}

bool jit_files_tell(struct jit_files *files, struct span records) {
    struct jit_file *told = &files->told;
    if (told->fd < 0) {
        const uint32_t header[JITDUMP_HEADER_SIZE / 4] = {JITDUMP_MAGIC, 1, JITDUMP_HEADER_SIZE,
                                                          arch_native()->elf_machine};
        told->fd = memfd_create("scorch-jit", MFD_CLOEXEC);
        file_write_all(told->fd, (struct span){(const uint8_t *)header, sizeof header});
    }
    if (told->size + records.size > TOLD_BYTES_LIMIT || !file_write_all(told->fd, records))
        return false;
    read_dump(told);
    return true;
}

void jit_files_read(struct jit_files *files) {
    if (files->map.fd < 0 && files->tmp_folder >= 0) {
        AUTO_FREE char *name = string_format("perf-%u.map", files->inner_pid);
        files->map.fd = open_announcement(files, files->tmp_folder, name);
    }
    uint64_t now = clock_now();
    AUTO(file_unmap) struct span map = {0};
    /* The new lines are younger than the last reading, which is all that is known of their time. */
    if (map_changed_file(&files->map, &map))
        jit_table_read_map(&files->map.table, map, files->last_reading);
    read_dump(&files->dump);
    files->last_reading = now;
}

char *jit_file_name(const struct jit_file *file, const struct jit_code *code) {
    char *name = memory_new(code->name_length + 1, 1);
    if (pread(file->fd, name, code->name_length, (off_t)code->name_position) < 0)
        name[0] = '\0';
    return name;
}

const struct jit_piece *jit_file_piece(struct jit_file *file, const struct jit_code *code,
                                       uint32_t *next_id) {
    uint64_t index = (uint64_t)(code - file->table.codes.items);
    struct jit_piece *piece = map_pointer(&file->pieces, index);
    if (piece)
        return piece;
    if (file->piece_bytes > PIECE_BYTES_LIMIT)
        forget_pieces(file);
    AUTO(file_unmap) struct span content = {0};
    error_free(file_map(file->fd, &content));
    piece = jit_piece_read(&file->table, code, content);
    piece->module.id = (*next_id)++;
    file->piece_bytes += jit_piece_size(piece);
    return map_insert(&file->pieces, index, NULL)->pointer = piece;
}
