#include "runtimes/python/remote.h"

#include "base/map.h"

#include <errno.h>
#include <sys/uio.h>

enum {
    BLOCK_SIZE = 4096, /* finding a page costs the kernel four times as much as copying it */
    BLOCK_LIMIT = 256,
    SLOT_COUNT = 8192,
};

struct block {
    uint64_t address;
    bool is_read, is_used;
};

struct python_memory {
    pid_t tid;
    bool is_forbidden;
    struct copied_stack stack;
    size_t count, fetched; /* the blocks from `fetched` on are only expected */
    /* By a hash of the address, an index that holds only if that block has the address. */
    uint16_t slots[SLOT_COUNT];
    struct block blocks[BLOCK_LIMIT];
    struct iovec sources[BLOCK_LIMIT];
    uint8_t bytes[BLOCK_LIMIT][BLOCK_SIZE];
};

struct python_memory *remote_memory_new(void) {
    return memory_new(1, sizeof(struct python_memory));
}

void remote_memory_free(struct python_memory *memory) {
    free(memory);
}

static struct iovec source_at(uint64_t address, size_t size) {
    return (struct iovec){.iov_base = (void *)(uintptr_t)address, .iov_len = size};
}

/* Returns how many bytes were read. It stops at the first source that is not mapped. */
static size_t gather(struct python_memory *memory, const struct iovec *sources, size_t count,
                     void *bytes, size_t size) {
    struct iovec here = {.iov_base = bytes, .iov_len = size};
    ssize_t done = process_vm_readv(memory->tid, &here, 1, sources, count, 0);
    memory->is_forbidden |= done < 0 && errno == EPERM;
    return done < 0 ? 0 : (size_t)done;
}

static void fetch_expected(struct python_memory *memory) {
    while (memory->fetched < memory->count && !memory->is_forbidden) {
        size_t first = memory->fetched, left = memory->count - first;
        size_t done =
            gather(memory, &memory->sources[first], left, memory->bytes[first], left * BLOCK_SIZE) /
            BLOCK_SIZE;
        for (size_t i = 0; i < done; i++)
            memory->blocks[first + i].is_read = true;
        memory->fetched += done < left ? done + 1 : done;
    }
}

/* Returns the index of the block that holds `address`. */
static size_t expect_block(struct python_memory *memory, uint64_t address) {
    address -= address % BLOCK_SIZE;
    uint16_t *slot = &memory->slots[hash_u64(address) % SLOT_COUNT];
    if (*slot < memory->count && memory->blocks[*slot].address == address)
        return *slot;
    if (memory->count == BLOCK_LIMIT)
        memory->count = memory->fetched = 0;
    memory->blocks[memory->count] = (struct block){.address = address};
    memory->sources[memory->count] = source_at(address, BLOCK_SIZE);
    return *slot = (uint16_t)memory->count++;
}

void remote_memory_expect(struct python_memory *memory, uint64_t address, size_t size) {
    if (memory->count + 2 > BLOCK_LIMIT)
        return;
    expect_block(memory, address);
    expect_block(memory, address + size - 1);
}

void remote_memory_begin(struct python_memory *memory, uint32_t tid, struct copied_stack stack) {
    memory->tid = (pid_t)tid;
    memory->is_forbidden = false;
    memory->count = memory->fetched = 0;
    memory->stack = stack;
}

void remote_memory_list_used(const struct python_memory *memory, u64_vec *blocks) {
    blocks->len = 0;
    for (size_t i = 0; i < memory->count; i++)
        if (memory->blocks[i].is_used)
            vec_push(blocks, memory->blocks[i].address);
}

bool remote_memory_is_forbidden(const struct python_memory *memory) {
    return memory->is_forbidden;
}

bool python_read(const struct python *python, uint64_t address, void *bytes, size_t size) {
    struct python_memory *memory = python->memory;
    struct cursor in_stack = cursor_at(memory->stack.bytes, address - memory->stack.address);
    if (size && size <= in_stack.left) {
        memcpy(bytes, in_stack.at, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        size_t index = expect_block(memory, address + done);
        if (index >= memory->fetched)
            fetch_expected(memory);
        if (!memory->blocks[index].is_read)
            return false;
        memory->blocks[index].is_used = true;
        size_t start = (size_t)((address + done) % BLOCK_SIZE);
        size_t part = size - done < BLOCK_SIZE - start ? size - done : BLOCK_SIZE - start;
        memcpy((uint8_t *)bytes + done, &memory->bytes[index][start], part);
        done += part;
    }
    return true;
}

bool remote_memory_read_afresh(struct python_memory *memory, uint64_t address, void *bytes,
                               size_t size) {
    struct iovec source = source_at(address, size);
    return gather(memory, &source, 1, bytes, size) == size;
}

bool remote_memory_is_unchanged(struct python_memory *memory, const uint64_t *addresses,
                                size_t count) {
    struct iovec sources[REMOTE_CHECK_LIMIT];
    uint64_t first[REMOTE_CHECK_LIMIT], now[REMOTE_CHECK_LIMIT];
    for (size_t i = 0; i < count; i++) {
        first[i] = python_word(&(struct python){.memory = memory}, addresses[i], 0);
        sources[i] = source_at(addresses[i], sizeof *now);
    }
    size_t size = count * sizeof *now;
    return gather(memory, sources, count, now, size) == size && memcmp(first, now, size) == 0;
}
