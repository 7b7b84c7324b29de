/* The terms of memory.ts, sharing.ts and heap.ts in web/data/. */
#include "analysis/heap_use.h"
#include "output/memory_view.h"
#include "output/page/tally.h"
#include "recording/heap_events.h"

struct memory_tally {
    struct tally tally;
    struct memory_profile memory;
};

static uint32_t object_number(const struct memory_profile *memory,
                              const struct data_object *object) {
    return object ? (uint32_t)(object - memory->data.objects.items) : NO_OBJECT;
}

static void json_place_object(struct json *json, const struct profile *profile, uint32_t place) {
    json_object(json, "place");
    json_place(json, profile, place);
    json_end_object(json);
}

static void json_access(struct json *json, const struct memory_role *role, bool writes,
                        const struct data_source *source) {
    json_bool(json, "writes", writes);
    json_string(json, "pattern", pattern_names[role->pattern.kind]);
    json_int(json, "stride", role->pattern.stride);
    if (role->field) {
        json_object(json, "field");
        json_string(json, "name", role->field->name);
        json_string(json, "type", role->field->type);
        json_uint(json, "offset", role->field->offset);
        json_uint(json, "size", role->field->size);
        json_end_object(json);
    }
    if (!source)
        return;
    json_string(json, "level", memory_level_names[source->level]);
    json_bool(json, "remote", source->is_remote);
    json_bool(json, "tlb_miss", source->missed_tlb);
    json_bool(json, "contended", source->is_contended);
}

static void add_latency(struct tally *tally, const struct memory_role *role, uint32_t row) {
    if (!TALLY_ADD(tally, role->sample, ((struct amount){role->access->latency, 1}), row))
        return;
    json_object(&tally->json, NULL);
    json_string(&tally->json, "is", "latency");
    json_uint(&tally->json, "row", row);
    json_end_object(&tally->json);
}

static void add_store(struct tally *tally, const struct memory_role *role, uint32_t row) {
    if (!TALLY_ADD(tally, role->sample, role->store, role->kind, row))
        return;
    json_object(&tally->json, NULL);
    json_string(&tally->json, "is", role->access ? "store" : "any-store");
    if (role->access)
        json_uint(&tally->json, "row", row);
    json_end_object(&tally->json);
}

static void add_role(void *context, const struct memory_role *role) {
    static const char *const names[ROLE_KINDS] = {"total", "located", "unknown", "own", "fault"};
    struct memory_tally *both = context;
    const struct access *access = role->access;
    uint32_t row = object_number(&both->memory, role->object);
    bool writes = access && access->flags & ACCESS_WRITES;
    bool has_source = !role->store.samples || both->memory.ranks_stores;
    struct data_source source = data_source_decode(access ? access->source : 0);
    if (role->store.samples)
        add_store(&both->tally, role, row);
    if (access && access->latency && has_source)
        add_latency(&both->tally, role, row);
    if (!TALLY_ADD(&both->tally, role->sample, role->amount, role->kind, row, role->place, writes,
                   role->field ? (uintptr_t)role->field->name : 0, role->pattern.kind,
                   (uint64_t)role->pattern.stride, source.level, source.is_remote,
                   source.missed_tlb, source.is_contended, has_source))
        return;
    struct json *json = &both->tally.json;
    json_object(json, NULL);
    json_string(json, "is", names[role->kind]);
    if (role->kind == ROLE_FAULT)
        json_string(json, "object", role->object ? role->object->name : NULL);
    if (role->kind == ROLE_FAULT || access) {
        json_uint(json, "row", row);
        json_place_object(json, both->memory.data.profile, role->place);
    }
    if (access)
        json_access(json, role, writes, has_source ? &source : NULL);
    json_end_object(json);
}

struct error *tally_memory(const struct page *page, const struct selection *selection,
                           FILE *stream) {
    struct memory_tally both = {tally_begin(page, stream)};
    memory_profile_observe(selection, (struct memory_observer){add_role, &both}, &both.memory);
    AUTO_VEC u32_vec rows = {0};
    vec_for_each (use, &both.memory.rows)
        vec_push(&rows, object_number(&both.memory, use->object));
    tally_end(&both.tally, &rows);
    memory_profile_free(&both.memory);
    return NULL;
}

static void add_part(struct tally *tally, const struct sharing *sharing, uint32_t row, size_t part,
                     bool inlines) {
    vec_for_each (each, &sharing->lines.items[row].parts.items[part].touches) {
        const struct touch *touch = *each;
        uint32_t place = touch_place(&sharing->data, touch, inlines);
        bool writes = touch->access->flags & ACCESS_WRITES;
        bool is_contended = data_source_decode(touch->access->source).is_contended;
        if (!TALLY_ADD(tally, touch->sample, ((struct amount){1, 1}), row, part, place, writes,
                       is_contended))
            continue;
        struct json *json = &tally->json;
        json_object(json, NULL);
        json_uint(json, "row", row);
        json_uint(json, "part", part);
        json_place_object(json, sharing->data.profile, place);
        json_bool(json, "writes", writes);
        json_bool(json, "contended", is_contended);
        json_end_object(json);
    }
}

struct error *tally_sharing(const struct page *page, const struct selection *selection,
                            FILE *stream) {
    AUTO(sharing_free) struct sharing sharing;
    sharing_make(selection, &sharing);
    struct tally tally = tally_begin(page, stream);
    AUTO_VEC u32_vec rows = {0};
    for (uint32_t row = 0; row < sharing.lines.len; row++) {
        vec_push(&rows, row);
        for (size_t part = 0; part < sharing.lines.items[row].parts.len; part++)
            add_part(&tally, &sharing, row, part, selection->inlines);
    }
    tally_end(&tally, &rows);
    return NULL;
}

struct error *tally_heap(const struct page *page, const struct selection *selection, FILE *stream) {
    const struct profile *profile = selection->profile;
    AUTO(heap_use_free) struct heap_use use = heap_use_make(selection);
    size_t blocks = profile_event_named(profile, heap_event_name(HEAP_EVENT_BLOCKS));
    struct tally tally = tally_begin(page, stream);
    for (size_t i = 0; i < profile->samples.len; i++) {
        bool is_blocks = profile->samples.event[i] == blocks;
        if ((!is_blocks && profile->samples.event[i] != selection->event) ||
            !selection_filter_passes(selection, i))
            continue;
        uint32_t site = allocation_site_of(&use.sites, profile->samples.stack[i]);
        if (!TALLY_ADD(&tally, i, profile_sample_amount(profile, i), site, is_blocks))
            continue;
        json_object(&tally.json, NULL);
        json_string(&tally.json, "is", is_blocks ? "blocks" : "bytes");
        json_uint(&tally.json, "row", site);
        json_end_object(&tally.json);
    }
    AUTO_VEC u32_vec rows = {0};
    vec_for_each (row, &use.rows)
        vec_push(&rows, row->site);
    tally_end(&tally, &rows);
    return NULL;
}
