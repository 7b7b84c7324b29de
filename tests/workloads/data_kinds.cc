// Objects and fields with a known answer: data_kinds SECONDS.
//
// Each function named hit_* updates one field of one object for so much CPU time. A line that ends
// in a comment "site: NAME" allocates the object of that name.
#include "spin.h"

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART extern "C" __attribute__((noinline))

struct Base {
    long id;
    long inherited;
};

struct Account : Base {
    static long instances;
    std::atomic<long> balance;
    char tag;
    unsigned low : 8, high : 16;
    struct {
        int x, y;
    } place;
};

struct Table {
    long length;
    char *bytes;
};

long Account::instances;
Account account;
static double seconds;

// A locked instruction is slow on every processor, so it gets nearly all of the samples.
#define REPEAT(work)                                                                               \
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)                         \
        for (int i = 0; i < 20000; i++)                                                            \
    work
#define HIT(name, address)                                                                         \
    APART void hit_##name(char *block) {                                                           \
        (void)block;                                                                               \
        REPEAT(__atomic_fetch_add(address, 1, __ATOMIC_SEQ_CST));                                  \
    }

HIT(inherited, &account.inherited)
HIT(nested, &account.place.y)
HIT(tag, &account.tag)
HIT(bits, &account.tag + 2)
HIT(first, block)
HIT(second, block)
HIT(grown, block + 900000)
HIT(moved, block + 900000)
HIT(file, block)
HIT(stack, block)
HIT(owned, block + 8)

APART void hit_atomic() {
    REPEAT(account.balance++);
}

APART void hit_object(Account *object) {
    REPEAT(object->balance++);
}

APART Table *make_table() {
    Table *table = new Table();
    table->bytes = (char *)malloc(4096); /* site: owned */
    return table;
}

static char *map(void *wish, size_t size, int flags, int fd) {
    return (char *)mmap(wish, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | flags, fd, 0);
}

int main(int, char **argv) {
    seconds = atof(argv[1]);
    hit_inherited(nullptr);
    hit_nested(nullptr);
    hit_bits(nullptr);
    hit_atomic();
    Account *object = new Account(); /* site: object */
    hit_object(object);
    delete object;

    Table *table = make_table();
    hit_tag(nullptr);
    hit_owned(table->bytes);
    free(table->bytes);
    delete table;

    char *first = (char *)malloc(200); /* site: first */
    volatile uintptr_t address = (uintptr_t)first;
    hit_first(first);
    free(first);
    char *second = (char *)malloc(200); /* site: second */
    bool is_reused = (uintptr_t)second == address;
    hit_second(second);
    char *grown = (char *)realloc(second, 1 << 20); /* site: grown */
    hit_grown(grown);
    free(grown);

    char *small = map(nullptr, 4096, MAP_ANONYMOUS, -1);
    char *moved = (char *)mremap(small, 4096, 1 << 20, MREMAP_MAYMOVE); /* site: moved */
    hit_moved(moved);
    hit_file(map(moved, 4096, MAP_FIXED, open(argv[0], O_RDONLY)));
    char local[64] = {};
    hit_stack(local);
    return !is_reused;
}
