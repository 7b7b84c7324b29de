/* The memory accesses that stand beside samples, the bursts that follow one instruction for some
 * executions in a row, and the look-aheads that examine all the code after a sample. The numbers of
 * these enums are stored in recordings. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

enum {
    CACHE_LINE = 64,
    BURST_HIT_LIMIT = 1024,
};

enum access_basis {
    ACCESS_EXACT,          /* from the processor or a page fault; in 0.1.0 also in bursts */
    ACCESS_FROM_REGISTERS, /* of a sample just after the instruction, or as emulated from one */
    ACCESS_OVERWRITTEN,    /* no address: the instruction replaced a register that gave it */
    ACCESS_UNCLEAR,        /* no address, and perhaps no access: it cannot be told what ran last */
    ACCESS_BASES,
};

enum access_flag {
    ACCESS_READS = 1 << 0,
    ACCESS_WRITES = 1 << 1,
    ACCESS_HEAP_NOT_FOLLOWED = 1 << 2, /* in its process */
    /* These two are of a look-ahead. */
    ACCESS_DOUBTFUL = 1 << 3,  /* it lies behind a branch that could not be decided */
    ACCESS_HAS_RIVAL = 1 << 4, /* another user of the line could have run at the same time */
};

enum holder_kind {
    HOLDER_UNKNOWN,
    HOLDER_GLOBAL, /* `owner` is a module, and `offset` an address as its symbols count */
    HOLDER_HEAP,   /* `owner` is the stack that allocated the block */
    HOLDER_STACK,
    HOLDER_THREAD_LOCAL, /* its address is not known */
    HOLDER_FILE,         /* `offset` is within the file */
    HOLDER_MAPPING,      /* `path` is "", or the kernel's name for it, such as [heap] */
    HOLDER_KINDS,
};

/* What held an address at the time. */
struct holder {
    enum holder_kind kind;
    uint32_t owner;
    const char *path;      /* "" or NULL where it has none */
    uint64_t offset, size; /* within, and of, the block or the mapping */
    uint64_t born;         /* tells apart the blocks that had one address */
};

#define NO_SAMPLE SIZE_MAX

struct access {
    size_t sample; /* set by the reader; NO_SAMPLE for a hit of a burst or a look-ahead */
    uint64_t address;
    uint64_t source;  /* the kernel's perf_mem_data_src, or 0 */
    uint32_t latency; /* in cycles, or 0 */
    uint32_t code;    /* the frame of the instruction */
    uint8_t basis, flags;
    uint8_t size;     /* 0 if not known */
    uint16_t repeats; /* within its look-ahead; otherwise 0 */
    struct holder holder;
};

static inline bool access_has_address(const struct access *access) {
    return access->basis <= ACCESS_FROM_REGISTERS && access->holder.kind != HOLDER_THREAD_LOCAL;
}

/* What the loop around an instruction shows. */
struct loop_traits {
    bool chases;     /* the address comes from a load that feeds itself */
    uint32_t copies; /* instructions that differ from it only in displacement, with itself */
    uint64_t spread; /* from the least of their displacements to the greatest */
};

struct burst {
    uint64_t time;
    uint32_t thread;
    struct loop_traits loop;
    size_t first_hit, hit_count; /* among the accesses; at least one */
};

/* What a thread of a threaded process did next after one of its samples, found by emulating its
 * code. Of the accesses it has only those that recur, on lines that another thread uses too. */
struct lookahead {
    uint64_t time; /* these two are the sample's */
    uint32_t thread;
    uint32_t samples; /* it stands for: the thread's in user space, since its last look-ahead */
    uint32_t steps;   /* instructions */
    uint32_t stores,
        unknown_stores;          /* different instructions; those whose address stayed unknown */
    bool is_cut_short;           /* it lost its way before it had seen enough */
    size_t first_hit, hit_count; /* among the accesses */
};

typedef VEC(struct access) access_vec;

/* `last_address` carries over from one access to the next, and starts at 0. */
void access_encode(const struct access *access, uint64_t *last_address, struct buffer *out);
void lookahead_encode(const struct lookahead *ahead, const struct access *hits, struct buffer *out);
void burst_encode(const struct burst *burst, const struct access *hits, struct buffer *out);
