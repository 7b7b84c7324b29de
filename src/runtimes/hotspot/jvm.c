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
    free(jvm->blocks);
}

static const struct jvm_block *block_at(struct jvm *jvm, uint64_t address) {
    jvm->blocks = jvm->blocks ?: memory_new(JVM_BLOCKS, sizeof *jvm->blocks);
    struct jvm_block *block = &jvm->blocks[hash_u64(address) % JVM_BLOCKS];
    if (address && block->address == address && block->round_time == jvm->round_time)
        return block;
    bool is_read = runtime_read(jvm->runtime, address, block->bytes, JVM_BLOCK_SIZE);
    block->address = is_read ? address : 0;
    block->round_time = jvm->round_time;
    return is_read ? block : NULL;
}

bool jvm_read(struct jvm *jvm, uint64_t address, void *bytes, size_t size) {
    for (size_t done = 0, part; done < size; done += part) {
        size_t within = (size_t)((address + done) % JVM_BLOCK_SIZE);
        const struct jvm_block *block = block_at(jvm, address + done - within);
        if (!block)
            return false;
        part = size - done < JVM_BLOCK_SIZE - within ? size - done : JVM_BLOCK_SIZE - within;
        memcpy((uint8_t *)bytes + done, block->bytes + within, part);
    }
    return true;
}

uint64_t jvm_field(struct jvm *jvm, uint64_t address, struct vm_field field) {
    uint8_t bytes[sizeof(uint64_t)];
    uint64_t at = address + field.offset;
    field.offset = 0;
    return jvm_read(jvm, at, bytes, field.size) ? field_in((struct span){bytes, field.size}, field)
                                                : 0;
}
