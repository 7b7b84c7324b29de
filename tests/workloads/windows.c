/* A Windows program for Wine. It needs no headers and no C library, so clang can build it alone.
 * With -DLIBRARY it is the DLL that the program loads, as windows.dll. The one word on its command
 * line, after the last space, says what to do. */
#define APART __attribute__((noinline))
#define IMPORT __declspec(dllimport)

IMPORT void *LoadLibraryA(const char *name);
IMPORT void *GetProcAddress(void *library, const char *name);
IMPORT void *GetStdHandle(int which);
IMPORT int ReadFile(void *file, void *bytes, unsigned size, unsigned *done, void *overlapped);
IMPORT int WriteFile(void *file, const void *bytes, unsigned size, unsigned *done, void *overlapped);
IMPORT void *CreateFileA(const char *name, unsigned access, unsigned sharing, void *security,
                         unsigned creation, unsigned flags, void *like);
IMPORT void *CreateThread(void *security, unsigned long long stack, unsigned (*run)(void *),
                          void *argument, unsigned flags, unsigned *id);
IMPORT unsigned WaitForSingleObject(void *handle, unsigned milliseconds);
IMPORT void *GetCurrentThread(void);
IMPORT int GetThreadTimes(void *thread, long long *created, long long *ended, long long *kernel,
                          long long *user);
IMPORT const char *GetCommandLineA(void);
IMPORT void ExitProcess(unsigned status);

static volatile long long sink;

APART void spin(long long rounds) {
    for (long long i = 0; i < rounds; i++)
        sink += i; /* the hot line */
}

#ifdef LIBRARY

/* It needs relocating, without which Wine would not move the DLL. */
static volatile long long *volatile pointer = &sink;

int start(void) {
    return pointer == &sink;
}

APART __declspec(dllexport) void exported_leaf(long long rounds) {
    for (long long i = 0; i < rounds; i++)
        sink ^= i;
}

__declspec(dllexport) void exported(long long rounds) {
    spin(rounds);
    exported_leaf(rounds);
    sink++;
}

#else

enum {
    ROUNDS = 100000
};

/* Each call is followed by something, so that none becomes a jump. */
#define THEN_MORE(call) ((call), sink++)

static APART void plain(void) {
    THEN_MORE(spin(ROUNDS));
}

static APART void large_frame(void) {
    volatile char room[3000];
    room[0] = 1;
    THEN_MORE(spin(ROUNDS * room[0]));
}

static APART void realigned_frame(void) {
    _Alignas(128) volatile char room[200];
    __asm__ volatile("" : : "r"(room) : "memory");
    THEN_MORE(plain());
}

/* So short that most samples are in a prologue or an epilogue. */
static APART void brief(void) {
    __asm__ volatile("" : : : "rbx", "rsi", "rdi", "r12", "r13", "r14", "r15", "xmm6");
}

static APART void many_brief_calls(void) {
    for (int i = 0; i < ROUNDS / 4; i++)
        THEN_MORE(brief());
}

static void (*library_function)(long long rounds);

static APART void in_library(void) {
    THEN_MORE(library_function(ROUNDS));
}

static void *nowhere;

static APART void write_nothing(void) {
    unsigned done;
    THEN_MORE(WriteFile(nowhere, "", 1, &done, 0));
}

static APART void system_calls(void) {
    for (int i = 0; i < 100; i++)
        THEN_MORE(write_nothing());
}

APART void like_write(void *file, const void *bytes, unsigned size, unsigned *done, void *more) {
    __asm__ volatile("" : : "r"(file), "r"(bytes), "r"(done), "r"(more) : "memory");
    for (unsigned i = 0; i < size; i++)
        sink += i;
}

/* Its frame is as large as that of write_nothing, and its call writes over the return addresses
 * that write_nothing left. It makes no system call. */
static APART void overwriter(void) {
    unsigned done;
    THEN_MORE(like_write(nowhere, "", 300, &done, 0));
}

static APART void mixed(void) {
    for (int i = 0; i < 100; i++) {
        THEN_MORE(write_nothing());
        THEN_MORE(overwriter());
    }
}

/* These two reach the system call at the same depth. */
static APART void left(void) {
    write_nothing();
    sink += 1;
}

static APART void right(void) {
    write_nothing();
    sink += 2;
}

static APART void taking_turns(void) {
    for (int i = 0; i < 50; i++) {
        THEN_MORE(left());
        THEN_MORE(right());
    }
}

static long long milliseconds_run(void) {
    long long unused, kernel, user;
    GetThreadTimes(GetCurrentThread(), &unused, &unused, &kernel, &user);
    return (kernel + user) / 10000;
}

static APART void repeat(void (*work)(void), int milliseconds) {
    for (long long end = milliseconds_run() + milliseconds; milliseconds_run() < end;)
        for (int i = 0; i < 20; i++)
            THEN_MORE(work());
}

static APART unsigned thread_main(void *unused) {
    THEN_MORE(repeat(plain, 60));
    return 0;
}

static APART void all_shapes(void) {
    THEN_MORE(repeat(plain, 60));
    THEN_MORE(repeat(large_frame, 60));
    THEN_MORE(repeat(realigned_frame, 60));
    THEN_MORE(repeat(many_brief_calls, 150));
    THEN_MORE(repeat(in_library, 100));
    WaitForSingleObject(CreateThread(0, 0, thread_main, 0, 0, 0), ~0U);
    THEN_MORE(repeat(system_calls, 200));
    THEN_MORE(repeat(mixed, 300));
    THEN_MORE(repeat(taking_turns, 800));
    THEN_MORE(repeat(plain, 60));
}

/* Spins for each line of input, and answers when it is ready for the next. */
static APART void on_request(void) {
    char line[16];
    unsigned done;
    while (WriteFile(GetStdHandle(-11), "\n", 1, &done, 0) &&
           ReadFile(GetStdHandle(-10), line, sizeof line, &done, 0) && done)
        THEN_MORE(repeat(plain, 100));
}

void start(void) {
    const char *word = GetCommandLineA();
    for (const char *at = word; *at; at++)
        word = *at == ' ' ? at + 1 : word;
    library_function = GetProcAddress(LoadLibraryA("windows.dll"), "exported");
    nowhere = CreateFileA("NUL", 0x40000000, 0, 0, 3, 0, 0);
    if (*word == 'r')
        on_request();
    else
        all_shapes();
    ExitProcess(0);
}

#endif
