/* Reads a session's parts, and writes them as one recording. */
#include "recording/join.h"
#include "base/file.h"
#include "collect/setup_notes.h"
#include "recording/usage.h"
#include "session/session.h"

typedef VEC(struct span) span_vec;

static void unmap_parts(span_vec *parts) {
    vec_for_each (part, parts)
        file_unmap(part);
    vec_free(parts);
}

struct joining {
    struct join join;
    struct session_status *status;
    bool hides_arguments;
    size_t damaged_parts;
    bool has_end;
    struct run_end end;
};

static struct error *take_part(struct joining *joining, struct span bytes, bool is_last) {
    struct session_status *status = joining->status;
    struct recording *part;
    struct error *err = recording_parse(bytes, &part);
    if (err) {
        /* A daemon that dies may have only just begun a part. */
        joining->damaged_parts += !is_last;
        error_free(err);
        return NULL;
    }
    joining->damaged_parts += part->damaged_chunks > 0;
    joining->has_end = part->complete;
    joining->end = part->end;
    status->samples += part->samples.len;
    status->sampled_ns += usage_sampled_ns(&part->usage);
    status->disk_bytes += bytes.size;
    if (joining->hides_arguments)
        recording_drop_arguments(part);
    snprintf(status->target, sizeof status->target, "%s", part->run.target);
    err = joining->join.writer ? join_add(&joining->join, part) : NULL;
    recording_free(part);
    return err;
}

static struct error *write_end(struct joining *joining, const struct session_folder *folder) {
    struct writer *writer = joining->join.writer;
    const struct session_status *status = joining->status;
    if (!joining->join.parts)
        return error_hint(error_new("the session holds no samples"), "start one: session start%s",
                          folder->option);
    join_finish(&joining->join);
    if (joining->damaged_parts)
        write_note(writer, "damaged", "",
                   "%zu of the session's files were damaged, and some of their samples are missing",
                   joining->damaged_parts);
    if (joining->has_end)
        writer_end(writer, &joining->end);
    else if (status->state == SAMPLING_OVER)
        write_note(writer, "session-failed", "", "sampling stopped early: %s", status->reason);
    else if (status->state != SAMPLING_NONE)
        writer_end(writer, &(struct run_end){END_REQUESTED});
    struct error *err = writer_flush(writer);
    joining->status->disk_bytes = writer_file_size(writer);
    return err;
}

struct error *session_join(const struct session_folder *folder, int fd, bool hides_arguments,
                           struct session_status *status) {
    return session_join_from(folder, 0, fd, hides_arguments, status);
}

struct error *session_join_from(const struct session_folder *folder, uint64_t first_part, int fd,
                                bool hides_arguments, struct session_status *status) {
    AUTO_VEC u64_vec numbers = {0};
    session_parts_list(folder, &numbers);
    /* All are mapped first, since the daemon goes on removing old ones. The newest come first, so
     * that a removal cannot leave a hole. */
    AUTO(unmap_parts) span_vec parts = {0};
    for (size_t i = numbers.len; i-- > 0 && numbers.items[i] >= first_part;)
        if (!status->last_part || numbers.items[i] <= status->last_part)
            vec_push(&parts, session_part_map(folder, numbers.items[i]));
    while (parts.len && !vec_last(&parts)->size)
        parts.len--;

    status->samples = status->sampled_ns = status->disk_bytes = 0;
    struct joining joining = {{fd >= 0 ? writer_new(fd, REMEMBERED_USUALLY) : NULL},
                              status,
                              .hides_arguments = hides_arguments};
    struct error *err = NULL;
    for (size_t i = parts.len; !err && i-- > 0;) {
        struct span bytes = parts.items[i];
        if (!i && status->last_part && bytes.size > status->last_part_size)
            bytes.size = (size_t)status->last_part_size;
        err = take_part(&joining, bytes, !i);
    }
    if (!err && joining.join.writer)
        err = write_end(&joining, folder);
    writer_free(joining.join.writer);
    join_free(&joining.join);
    return err;
}
