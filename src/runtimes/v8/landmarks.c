#include "runtimes/v8/landmarks.h"

#include "base/text.h"

#include <ctype.h>

#define INTERNAL "_ZN2v88internal"
#define HIDDEN "12_GLOBAL__N_1"

/* The start of a mangled name in v8::internal: a class, or a class and a method. The first that
 * fits counts. Barriers and allocation are the program's own work, and are not here. */
static const struct {
    const char *start;
    enum v8_landmark_kind kind;
} activities[] = {
    {"20MarkCompactCollector14CollectGarbage", V8_COMPACTING},
    {"20MarkCompactCollector", V8_COLLECTING_OLD},
    {"4Heap11MarkCompact", V8_COLLECTING_OLD},
    {"17ConcurrentMarking", V8_COLLECTING_OLD},
    {"18IncrementalMarking4Step", V8_COLLECTING_OLD},
    {"18IncrementalMarking5Start", V8_COLLECTING_OLD},
    {"18IncrementalMarking19AdvanceOnAllocation", V8_COLLECTING_OLD},
    {"21IncrementalMarkingJob4Task", V8_COLLECTING_OLD},
    {"17PageEvacuationJob", V8_COLLECTING_OLD},
    {"19PointersUpdatingJob", V8_COLLECTING_OLD},
    {HIDDEN "19ParallelClearingJob", V8_COLLECTING_OLD},
    {"7Sweeper", V8_COLLECTING_OLD},
    {"4Heap14CollectGarbage", V8_COLLECTING},
    {"4Heap24PerformGarbageCollection", V8_COLLECTING},
    {"4Heap23StartIncrementalMarking", V8_COLLECTING},
    {"18ScavengerCollector", V8_COLLECTING},
    {"16ScavengerJobTask", V8_COLLECTING},
    {"23MinorMarkSweepCollector", V8_COLLECTING},
    {"18ArrayBufferSweeper13SweepingState", V8_COLLECTING},
    {"18ArrayBufferSweeper11SweepingJob", V8_COLLECTING},
    {"15MemoryAllocator8Unmapper", V8_COLLECTING},
    {"8Compiler7Compile", V8_COMPILING},
    {"8Compiler15CompileBaseline", V8_COMPILING},
    {"8Compiler15CompileToplevel", V8_COMPILING},
    {"8Compiler16CompileOptimized", V8_COMPILING},
    {"8Compiler18GetWrappedFunction", V8_COMPILING},
    {"8Compiler19CompileOptimizedOSR", V8_COMPILING},
    {"8Compiler19GetFunctionFromEval", V8_COMPILING},
    {"8Compiler22CollectSourcePositions", V8_COMPILING},
    {"8Compiler30FinalizeTurbofanCompilationJob", V8_COMPILING},
    {HIDDEN "34GetSharedFunctionInfoForScriptImpl", V8_COMPILING},
    {"8Compiler30GetSharedFunctionInfoForScript", V8_COMPILING},
    {"21BackgroundCompileTask", V8_COMPILING},
    {"23OptimizedCompilationJob", V8_COMPILING},
    {"27OptimizingCompileDispatcher11CompileTask", V8_COMPILING},
    {"27OptimizingCompileDispatcher25InstallOptimizedFunctions", V8_COMPILING},
    {"29OptimizingCompileTaskExecutor11CompileTask", V8_COMPILING},
    {"6maglev26MaglevConcurrentDispatcher", V8_COMPILING},
    {"8baseline21BaselineBatchCompiler", V8_COMPILING},
    {"8baseline26ConcurrentBaselineCompiler", V8_COMPILING},
    {"11Deoptimizer", V8_COMPILING},
    {"4wasm" HIDDEN "20BackgroundCompileJob", V8_COMPILING},
    {"4wasm10WasmEngine11SyncCompile", V8_COMPILING},
    {"4wasm11CompileLazy", V8_COMPILING},
    {"4wasm15AsyncCompileJob", V8_COMPILING},
    {"4wasm19WasmCompilationUnit", V8_COMPILING},
};

/* The library's functions whose symbols do not have the form ClassPrototypeMethod. Others of these
 * classes' symbols are helpers, such as StringEqual for the operator ===. */
static const struct {
    const char *symbol, *shown, *methods; /* see text_is_listed */
} owners[] = {
    {"Array", "Array.prototype.",
     "Concat Every Filter ForEach Includes IndexOf Map Pop Push Reduce ReduceRight Shift Some "
     "Unshift"},
    {"Array", "Array.", "From Of"},
    {"Atomics", "Atomics.", "Wait"},
    {"Date", "Date.", "Now Parse"},
    {"Global", "", "DecodeURI DecodeURIComponent EncodeURI EncodeURIComponent Eval"},
    {"Json", "JSON.", "Parse Stringify"},
    {"Math", "Math.", "*"},
    {"Number", "Number.", "ParseFloat ParseInt"},
    {"Object", "Object.",
     "Assign Create DefineProperties DefineProperty Entries Freeze FromEntries "
     "GetOwnPropertyDescriptor GetOwnPropertyDescriptors GetOwnPropertyNames "
     "GetOwnPropertySymbols Keys Seal Values"},
    {"Promise", "Promise.", "All AllSettled Any Race"},
    {"String", "String.", "FromCharCode FromCodePoint Raw"},
};

static char *method_name(const char *owner, const char *method) {
    return string_format("%s%c%s", owner, tolower((unsigned char)*method), method + 1);
}

/* "Array.prototype.sort" for "ArrayPrototypeSort", or NULL. */
static char *library_name(const char *symbol) {
    static const char marker[] = "Prototype";
    /* Function.prototype.call is a way to call, and a continuation is the rest of a function. */
    if (strchr(symbol, '_') || strstr(symbol, "Continuation") || strstr(symbol, "Function") ||
        text_ends_with(symbol, "Handler") || text_ends_with(symbol, "Slow"))
        return NULL;
    const char *prototype = strstr(symbol, marker);
    if (prototype && prototype > symbol && isupper((unsigned char)prototype[strlen(marker)]) &&
        !text_ends_with(symbol, "PrototypeOf") && !strstr(prototype, "Chain")) {
        AUTO_FREE char *owner = string_format("%.*s.prototype.", (int)(prototype - symbol), symbol);
        return method_name(owner, prototype + strlen(marker));
    }
    for (size_t i = 0; i < ARRAY_LEN(owners); i++) {
        if (!text_starts_with(symbol, owners[i].symbol))
            continue;
        const char *method = symbol + strlen(owners[i].symbol);
        if (*method && text_is_listed(method, owners[i].methods))
            return method_name(owners[i].shown, method);
    }
    return NULL;
}

/* One that is written in C++ is v8::internal::Builtin_NAME. */
static char *library_name_of_mangled(const char *name) {
    static const char prefix[] = "Builtin_";
    char *end;
    unsigned long length = strtoul(name, &end, 10);
    if (!text_starts_with(end, prefix) || length < sizeof prefix || length > strlen(end))
        return NULL;
    AUTO_FREE char *bare = string_copy_n(end + strlen(prefix), length - strlen(prefix));
    return library_name(bare);
}

/* A quick test, since Node has 100,000 symbols. `start` has at least three bytes. */
static bool may_start_alike(const char *name, const char *start) {
    return name[0] == start[0] && name[1] == start[1] && name[2] == start[2];
}

static bool describe(struct v8_build *build, const char *name, struct v8_landmark *landmark) {
    AUTO_FREE char *library = NULL;
    if (text_starts_with(name, "Builtins_")) {
        library = library_name(name + strlen("Builtins_"));
    } else if (text_starts_with(name, INTERNAL)) {
        name += strlen(INTERNAL);
        for (size_t i = 0; i < ARRAY_LEN(activities); i++) {
            if (may_start_alike(name, activities[i].start) &&
                text_starts_with(name, activities[i].start)) {
                landmark->kind = activities[i].kind;
                landmark->name =
                    landmark->kind == V8_COMPILING ? COMPILING_NAME : GARBAGE_COLLECTION_NAME;
                return true;
            }
        }
        library = library_name_of_mangled(name);
    }
    landmark->name = library ? arena_string(&build->names, library) : NULL;
    return library;
}

void v8_landmarks_add(struct v8_build *build, const struct image *image,
                      const struct image_symbol *symbol) {
    struct v8_landmark landmark = {.kind = V8_BUILTIN};
    if (!symbol->size || !describe(build, symbol->name, &landmark) ||
        !segments_offset(image_segments(image), symbol->address, &landmark.start))
        return;
    landmark.end = landmark.start + symbol->size;
    build->shows_collections |= landmark.kind == V8_COMPACTING;
    vec_push(&build->landmarks, landmark);
}

static int compare_landmarks(const void *a, const void *b) {
    return COMPARE(((const struct v8_landmark *)a)->start, ((const struct v8_landmark *)b)->start);
}

void v8_landmarks_sort(struct v8_build *build) {
    vec_sort(&build->landmarks, compare_landmarks);
}

static const struct v8_landmark *landmark_at(const struct v8_build *build, uint64_t offset) {
    size_t after = vec_upper_bound(&build->landmarks, start, offset);
    const struct v8_landmark *landmark = after ? &build->landmarks.items[after - 1] : NULL;
    return landmark && offset < landmark->end ? landmark : NULL;
}

unsigned v8_landmarks_mark(const struct v8_build *build, struct runtime *runtime,
                           struct sample_stack *stack) {
    unsigned kinds = 0;
    const char *above = ""; /* the name that was last put in, since the last JavaScript frame */
    for (size_t i = stack->walk.count; i-- > 0;) {
        const struct frame *frame = &stack->frames[i];
        if (frame->module == &runtime->functions->module)
            above = "";
        const struct v8_landmark *landmark =
            frame->module == &runtime->module->module ? landmark_at(build, frame->offset) : NULL;
        if (!landmark)
            continue;
        kinds |= 1U << landmark->kind;
        /* A collection deoptimises code whose objects have died. */
        if (strcmp(above, landmark->name) == 0 || strcmp(above, GARBAGE_COLLECTION_NAME) == 0)
            continue;
        above = landmark->name;
        struct frame mark = runtime_frame(runtime, (struct runtime_place){.name = above});
        stack_insert_frames(stack, i + 1, &mark, 1);
    }
    return kinds;
}
