#include "runtimes/hotspot/jvm.h"

#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/methods.h"

enum {
    /* Of code and methods. Past it all is forgotten, and read again as it is needed. */
    KEPT_LIMIT = 96 << 20,
};

static void forget(struct jvm *jvm) {
    code_cache_forget(jvm);
    methods_forget(jvm);
    jvm->kept_bytes = 0;
}

void jvm_begin_sample(struct jvm *jvm, uint64_t sample_time, uint64_t now) {
    jvm->sample_time = sample_time;
    if (sample_time <= jvm->round_time)
        return;
    if (jvm->kept_bytes > KEPT_LIMIT)
        forget(jvm);
    block_cache_refresh(&jvm->blocks);
    uint64_t heap = pointer_at(jvm->runtime, jvm->layout.collected_heap);
    uint64_t collections =
        heap ? field_at(jvm->runtime, heap, jvm->layout.total_collections) : jvm->collections;
    jvm->collections_before = jvm->round_time ? jvm->collections : collections;
    jvm->collections = collections;
    jvm->round_time = now > sample_time ? now : sample_time;
}

void jvm_free(struct jvm *jvm) {
    forget(jvm);
    vec_free(&jvm->heaps);
    block_cache_free(&jvm->blocks);
}

bool jvm_read(struct jvm *jvm, uint64_t address, void *bytes, size_t size) {
    return block_cache_read(&jvm->blocks, jvm->runtime, address, bytes, size);
}

uint64_t jvm_field(struct jvm *jvm, uint64_t address, struct vm_field field) {
    uint8_t bytes[sizeof(uint64_t)];
    uint64_t at = address + field.offset;
    field.offset = 0;
    return jvm_read(jvm, at, bytes, field.size) ? field_in((struct span){bytes, field.size}, field)
                                                : 0;
}
