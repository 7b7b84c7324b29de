#include "inside/python.h"

#include "inside/report.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

/* Each is NULL unless the program has it. */
#define FROM_PYTHON(name) __asm__(name) __attribute__((weak))
extern void *own_thread_state(void) FROM_PYTHON("PyGILState_GetThisThreadState");
extern int is_finalizing(void) FROM_PYTHON("Py_IsFinalizing");
extern int is_finalizing_before_3_13(void) FROM_PYTHON("_Py_IsFinalizing");
extern void evaluator(void) FROM_PYTHON("_PyEval_EvalFrameDefault");
extern void new_in_3_9(void) FROM_PYTHON("PyFrame_GetBack");
extern void new_in_3_10(void) FROM_PYTHON("PyIter_Send");
extern void only_if_tracing(void) FROM_PYTHON("_Py_ForgetReference");
extern const unsigned long stated_version FROM_PYTHON("Py_Version");
extern const uint64_t runtime_state[] FROM_PYTHON("_PyRuntime");

enum {
    FIRST_WITH_THREAD_LOCAL = 15, /* in own_thread_state */
};

static struct python_layout layout;
static const struct python python = {.layout = &layout};
static size_t evaluator_size;
static uintptr_t loader;

bool python_prepare(void) {
    Dl_info info;
    void *symbol = NULL;
    if (sizeof(void *) != sizeof(uint64_t) || !own_thread_state || !runtime_state || !evaluator ||
        !(is_finalizing || is_finalizing_before_3_13) ||
        !dladdr1((void *)evaluator, &info, &symbol, RTLD_DL_SYMENT) || !symbol)
        return false;
    evaluator_size = ((const ElfW(Sym) *)symbol)->st_size;
    loader = loaded_code_start(getauxval(AT_BASE));
    struct python_signs signs = {.stated_version = &stated_version ? (uint32_t)stated_version : 0,
                                 .has_3_9 = new_in_3_9,
                                 .has_3_10 = new_in_3_10,
                                 .forgets_references = only_if_tracing,
                                 .published = runtime_state};
    return python_layout_find(&signs, &layout);
}

static bool may_be_freeing_threads(void) {
    return is_finalizing ? is_finalizing() : is_finalizing_before_3_13();
}

/* Gives the word of the thread's state that leads to its frames, or 0. A daemon thread's state is
 * freed at the end, without a word to the thread, though its frames are not. */
static uint64_t find_frames(const struct walked_stack *native) {
    /* A thread-local variable must not be touched while the loader makes room for those. */
    if (may_be_freeing_threads() ||
        (layout.minor >= FIRST_WITH_THREAD_LOCAL &&
         loaded_code_start(native->frames[native->depth - 1].at.pc) == loader))
        return 0;
    this_thread.depth++;
    uint64_t word = python_word(&python, (uintptr_t)own_thread_state(), layout.thread.frame);
    this_thread.depth--;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return may_be_freeing_threads() ? 0 : word;
}

/* The words are mixed side by side and not in a chain, as this runs for each frame of each block.
 * The last overlaps the one before. */
static inline uint64_t hash_in_place(const void *start, size_t size) {
    const uint64_t odd = 0x9e3779b97f4a7c15U;
    const uint8_t *bytes = start;
    uint64_t sum = size, word;
    for (size_t at = 0; size < sizeof word && at < size; at++)
        sum = sum << 8 | bytes[at];
    for (size_t at = 0; size >= sizeof word && at < size; at += sizeof word) {
        memcpy(&word, bytes + (at + sizeof word < size ? at : size - sizeof word), sizeof word);
        word = (word ^ word >> 32) * (odd + 2 * at);
        sum += word ^ word >> 29;
    }
    return sum;
}

static uint64_t hash_text(uint64_t string) {
    struct python_string text = python_string(&python, string);
    uint64_t length = text.length < HEAP_PYTHON_TEXT_ROOM ? text.length : HEAP_PYTHON_TEXT_ROOM;
    return text.content
               ? hash_in_place((const void *)(uintptr_t)text.content, (size_t)length * text.width)
               : 0;
}

/* See runtimes/python/code.c for what tells a code object from the last one in its place. */
static uint64_t identify_code(const struct code_header *header) {
    uint64_t hash = hash_u64(hash_in_place(header, sizeof *header));
    return layout.code.version
               ? hash
               : hash + hash_u64(hash_text(header->name)) + hash_u64(~hash_text(header->file));
}

/* The native frame, from `below - 1` outwards, of the call that has `address` on the C stack. If
 * the native stack does not reach it, the outermost. */
static size_t find_call(const struct walked_stack *native, size_t below, uint64_t address) {
    for (size_t i = below; i-- > 1;)
        if (address == CALL_AT_UNKNOWN_ADDRESS
                ? native->frames[i].at.pc - (uintptr_t)evaluator < evaluator_size
                : address < native->frames[i - 1].at.sp)
            return i;
    /* Up to 3.10, a call from the evaluator's cold part is not recognised. */
    return native->end == STACK_WHOLE && below < native->depth ? below : 0;
}

bool python_stack_walk(struct python_stack *stack, const struct walked_stack *native, size_t most) {
    uint64_t word = find_frames(native);
    if (!word)
        return false;
    struct python_walk walk = python_walk_begin(&python, (uintptr_t)&word - layout.thread.frame);
    struct python_frame frame;
    struct code_header header = {0};
    size_t placed = 0, below = native->depth;
    uint64_t last_code = 0, code_identity = 0;
    stack->depth = 0;
    for (size_t steps = 0; steps < most && python_walk_next(&walk, &frame); steps++) {
        if (frame.code != last_code) {
            if (!python_code_header(&python, frame.code, &header))
                return false;
            code_identity = identify_code(&header);
            last_code = frame.code;
        }
        if (!code_is_shim(&header))
            stack->frames[stack->depth++] = (struct placed_frame){
                .frame = frame,
                .identity = hash_u64(code_identity + frame.offset) | HEAP_PYTHON_BIT};
        below = frame.call ? find_call(native, below, frame.call) : below;
        for (; frame.call && placed < stack->depth; placed++)
            stack->frames[placed].callee = below;
    }
    stack->is_cut = walk.next;
    return stack->depth && !walk.is_broken;
}

/* Up to 3.10 the name lacks its class: the search for that is not safe in place. */
size_t python_stack_describe(struct python_stack *stack, const struct python_frame *frame) {
    struct heap_python_place *place = &stack->place;
    struct code_header header;
    python_code_header(&python, frame->code, &header);
    uint64_t size, table = python_bytes(&python, header.lines, &size);
    place->first_line = header.first_line;
    place->line =
        python_line(layout.minor, (struct span){(const uint8_t *)(uintptr_t)table, (size_t)size},
                    header.first_line, frame->offset);
    python_text(&python, header.name, place->texts, HEAP_PYTHON_TEXT_ROOM);
    char *short_name = place->texts + strlen(place->texts) + 1;
    python_text(&python, header.short_name, short_name, HEAP_PYTHON_TEXT_ROOM);
    if (python_is_renamed(place->texts, short_name))
        python_text(&python, header.short_name, place->texts, HEAP_PYTHON_TEXT_ROOM);
    char *file = place->texts + strlen(place->texts) + 1;
    python_text(&python, header.file, file, HEAP_PYTHON_TEXT_ROOM);
    return (size_t)(file + strlen(file) + 1 - (char *)place);
}
