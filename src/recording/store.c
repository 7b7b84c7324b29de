/* Puts what resolving found into the file. */
#include "base/clock.h"
#include "base/file.h"
#include "base/staged_file.h"
#include "recording/chunk.h"
#include "recording/record_type.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    USUAL_CHUNK_SIZE = 1 << 20,
    UNWRITTEN_SECONDS = 10, /* Linux usually leaves written data in memory for 30 */
};

struct store {
    struct chunk_builder chunk;
    struct buffer *out;
    struct error *error;
};

static void end_chunk(struct store *store) {
    store->error = store->error ?: chunk_pack(&store->chunk, CHUNK_RESOLVED, store->out);
}

static void add_record(struct store *store, uint64_t kind, struct span payload) {
    chunk_add_record(&store->chunk, kind, payload);
    if (store->chunk.records.len > USUAL_CHUNK_SIZE)
        end_chunk(store);
}

void store_record(struct store *store, enum record_kind kind, uint64_t id, struct span rest) {
    AUTO(buffer_free) struct buffer payload = {0};
    buffer_add_uleb(&payload, id);
    buffer_add(&payload, rest.data, rest.size);
    add_record(store, kind, buffer_span(&payload));
}

void store_fact(struct store *store, enum record_kind kind, uint64_t id, const struct field *fields,
                const void *fact) {
    AUTO(buffer_free) struct buffer encoded = {0};
    fields_encode(fields, fact, &encoded);
    store_record(store, kind, id, buffer_span(&encoded));
}

static struct error *pack_resolved(const struct recording *recording, struct buffer *out) {
    struct store store = {.out = out};
    for (const struct record_type *const *type = record_types; *type; type++)
        if ((*type)->store)
            (*type)->store(&store, recording);
    /* Code and source go apart, so that damage to them costs no names. */
    end_chunk(&store);
    vec_for_each (attachment, &recording->attachments)
        add_record(&store, attachment->kind, attachment->bytes);
    end_chunk(&store);
    chunk_builder_free(&store.chunk);
    return store.error;
}

/* Copies all but the resolved chunks and an unfinished one. Damage is copied too, so that it is
 * still reported. */
static bool copy_recorded(struct cursor rest, int fd) {
    struct span pending = {rest.at, 0};
    for (struct chunk chunk; chunk_next(&rest, &chunk);) {
        if (chunk.state == CHUNK_DAMAGED ||
            (chunk.state == CHUNK_FRAMED && chunk.kind != CHUNK_RESOLVED)) {
            pending.size += chunk.bytes.size;
            continue;
        }
        if (!file_write_all(fd, pending))
            return false;
        pending = (struct span){rest.at, 0};
    }
    return file_write_all(fd, pending);
}

/* Returns whether the target was another. */
static bool retarget_run(struct span payload, const char *target, struct buffer *out) {
    AUTO(arena_free) struct arena arena = {0};
    struct cursor in = cursor_of(payload);
    struct run_info run;
    fields_decode(run_fields, &in, &arena, &run);
    bool differs = strcmp(run.target, target) != 0;
    run.target = target;
    fields_encode(run_fields, &run, out);
    buffer_add(out, in.at, in.left); /* fields of a later version */
    return differs;
}

/* If `chunk` holds the run, and its command line is not `target`, appends a chunk to replace it. */
static struct error *chunk_retarget(const struct chunk *chunk, const char *target,
                                    struct buffer *out) {
    AUTO(chunk_unpacker_free) struct chunk_unpacker unpacker = {0};
    if (chunk->state != CHUNK_FRAMED || chunk->kind != CHUNK_RECORDED ||
        !chunk_unpack(&unpacker, chunk))
        return NULL;
    AUTO(chunk_builder_free) struct chunk_builder builder = {0};
    bool has_changed = false;
    for (struct cursor in = cursor_of(buffer_span(&unpacker.records)); in.left;) {
        uint64_t kind = cursor_uleb(&in);
        struct span payload = cursor_blob(&in);
        if (in.failed)
            break;
        AUTO(buffer_free) struct buffer run = {0};
        if (kind == RECORD_RUN) {
            has_changed |= retarget_run(payload, target, &run);
            payload = buffer_span(&run);
        }
        chunk_add_record(&builder, kind, payload);
    }
    return has_changed ? chunk_pack(&builder, CHUNK_RECORDED, out) : NULL;
}

/* Gives the file's header, and its first chunk too if that has another command line than the
 * recording in memory, where secrets are masked. Moves `rest` past what it gave. */
static struct error *pack_start(const struct recording *recording, struct cursor *rest,
                                struct buffer *out) {
    struct span header = cursor_take(rest, FORMAT_HEADER_SIZE);
    buffer_add(out, header.data, header.size);
    struct cursor after = *rest;
    struct chunk first;
    struct error *err =
        chunk_next(&after, &first) ? chunk_retarget(&first, recording->run.target, out) : NULL;
    if (out->len > header.size)
        *rest = after;
    return err;
}

static struct error *write_resolved(const struct recording *recording, struct span old, int fd,
                                    bool syncs) {
    AUTO(buffer_free) struct buffer start = {0};
    AUTO(buffer_free) struct buffer resolved = {0};
    struct cursor rest = cursor_of(old);
    struct error *err = pack_start(recording, &rest, &start);
    err = err ? err : pack_resolved(recording, &resolved);
    if (err || (file_write_all(fd, buffer_span(&start)) && copy_recorded(rest, fd) &&
                file_write_all(fd, buffer_span(&resolved)) && (!syncs || fdatasync(fd) == 0)))
        return err;
    return error_errno(errno, "cannot write the new file");
}

static struct error *has_changed(void) {
    return error_hint(error_new("it is still being recorded, or has just changed"),
                      "resolve it once the recorder has finished");
}

static struct error *replace_file(const struct recording *recording, const char *path, int old_fd,
                                  const struct stat *status, struct span old, bool syncs) {
    AUTO(staged_file_close) struct staged_file file = {0};
    if (!staged_file_open(&file, path))
        return error_hint(error_errno(errno, "cannot create a file beside it"),
                          "copy the recording to a folder that you may write to and that has room");
    /* Only root can keep another user's ownership; anyone else becomes the owner. */
    bool owned = fchown(file.fd, status->st_uid, status->st_gid) == 0;
    fchmod(file.fd, status->st_mode & (owned ? 0666 : 0606));
    struct error *err = write_resolved(recording, old, file.fd, syncs);
    if (!err && !file_is_at(old_fd, path))
        return has_changed();
    if (!err && !staged_file_publish(&file, path))
        err = error_errno(errno, "cannot put the new file in its place");
    return err ? error_hint(err, "free some space, then run: scorch resolve %s", path) : NULL;
}

struct error *recording_copy_resolved(const struct recording *recording, int from, int to) {
    AUTO(file_unmap) struct span old = {0};
    struct error *err = file_map(from, &old);
    return err ? err : write_resolved(recording, old, to, true);
}

static struct error *store_in(const struct recording *recording, const char *path, bool syncs) {
    AUTO_FREE char *real_path = realpath(path, NULL);
    AUTO_CLOSE int fd = real_path ? file_open_regular(real_path) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_errno(errno, "cannot open the file");
    AUTO(file_unmap) struct span old = {0};
    struct error *err = file_map(fd, &old);
    if (err)
        return err;
    if (old.size != recording->file_size || file_is_being_written(fd))
        return has_changed();
    return replace_file(recording, real_path, fd, &status, old, syncs);
}

struct error *recording_store_resolved(const struct recording *recording, const char *path) {
    return store_in(recording, path, true);
}

struct error *recording_store_just_recorded(const struct recording *recording, const char *path) {
    return store_in(recording, path, recording->usage.duration_ns > UNWRITTEN_SECONDS * SECOND);
}
