#include "session/parts.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>

#define LONGEST_PART (3600 * SECOND)

enum {
    PARTS_KEPT = 20,
    LARGEST_PART = 64 << 20,
};

static struct error *create_part(struct session_parts *parts) {
    int fd = session_file_create(parts->folder, session_part_name(parts->number + 1).text);
    if (fd < 0)
        return error_hint(error_errno(errno, "cannot write in %s", parts->folder->path),
                          "make room, or choose another folder with --dir DIR");
    file_close(&parts->fd);
    parts->fd = fd;
    parts->number++;
    return NULL;
}

struct error *session_parts_open(struct session_parts *parts, const struct session_folder *folder,
                                 const struct session_options *options) {
    AUTO_VEC u64_vec earlier = {0};
    session_parts_list(folder, &earlier);
    *parts = (struct session_parts){.folder = folder,
                                    .keep_ns = options->keep_ns,
                                    .every_ns = options->every_ns,
                                    .first_needed = UINT64_MAX,
                                    .number = earlier.len ? *vec_last(&earlier) : 0,
                                    .fd = -1};
    return create_part(parts);
}

static void session_parts_close(struct session_parts *parts) {
    file_close(&parts->fd);
    vec_free(&parts->closed);
}

/* Its time is as of the recorder's last flush. */
static struct closed_part open_part(const struct session_parts *parts,
                                    const struct recorder *recorder) {
    struct recorder_progress progress = recorder_progress(recorder);
    return (struct closed_part){.samples = progress.samples - parts->earlier_samples,
                                .sampled_ns = progress.sampled_ns,
                                .bytes = progress.file_size};
}

/* Keeps the fewest parts that cover `keep_ns`, or all if they do not. 0 keeps none at all. */
static struct error *cut(struct session_parts *parts, struct recorder *recorder, uint64_t keep_ns) {
    struct error *err = recorder_checkpoint(recorder);
    err = err ? err : create_part(parts);
    if (err)
        return err;
    vec_push(&parts->closed, open_part(parts, recorder));
    parts->earlier_samples = recorder_progress(recorder).samples;
    size_t kept = 0;
    for (uint64_t covered = 0;
         kept < parts->closed.len &&
         (covered < keep_ns || (keep_ns && parts->number - kept > parts->first_needed));
         kept++)
        covered += parts->closed.items[parts->closed.len - 1 - kept].sampled_ns;
    memmove(parts->closed.items, parts->closed.items + parts->closed.len - kept,
            kept * sizeof *parts->closed.items);
    parts->closed.len = kept;
    session_parts_remove_before(parts->folder, parts->number - kept);
    return recorder_restart(recorder, parts->fd, kept);
}

struct error *session_parts_cut(struct session_parts *parts, struct recorder *recorder) {
    return cut(parts, recorder, parts->keep_ns ?: parts->every_ns ?: UINT64_MAX);
}

struct error *session_parts_advance(struct session_parts *parts, struct recorder *recorder) {
    uint64_t keep_ns = parts->keep_ns ? parts->keep_ns : UINT64_MAX;
    struct closed_part part = open_part(parts, recorder);
    bool is_due = part.sampled_ns >= keep_ns / PARTS_KEPT || part.sampled_ns >= LONGEST_PART ||
                  part.bytes >= LARGEST_PART;
    return is_due ? session_parts_cut(parts, recorder) : NULL;
}

struct error *session_parts_reset(struct session_parts *parts, struct recorder *recorder,
                                  bool goes_on) {
    if (goes_on)
        return cut(parts, recorder, 0);
    session_parts_remove_before(parts->folder, UINT64_MAX);
    session_parts_close(parts);
    return NULL;
}

void session_parts_describe(const struct session_parts *parts, const struct recorder *recorder,
                            struct session_status *status) {
    struct closed_part sum = parts->fd >= 0 ? open_part(parts, recorder) : (struct closed_part){0};
    status->keep_ns = parts->keep_ns;
    status->last_part = parts->number;
    status->last_part_size = sum.bytes;
    vec_for_each (part, &parts->closed) {
        sum.samples += part->samples;
        sum.sampled_ns += part->sampled_ns;
        sum.bytes += part->bytes;
    }
    status->samples = sum.samples;
    status->sampled_ns = sum.sampled_ns;
    status->disk_bytes = sum.bytes;
}
