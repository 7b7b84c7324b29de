#include "runtimes/python/build.h"

#include "image/layout.h"
#include "image/symbols.h"

enum {
    /* Smaller functions between PyGC_Collect and the collector only call it. */
    LEAST_COLLECTOR_SIZE = 1536,
    LEAST_COMPILER_SIZE = 48, /* likewise: 3.15 exports only a function that calls it */
    WRAPPER_LIMIT = 3,
    CALLEE_LIMIT = 1000,
    LARGEST_FUNCTION = 1 << 20,
};

#define EVALUATOR "_PyEval_EvalFrameDefault"

static const char *const compilers[] = {
    "Py_CompileStringObject",    "_PyAST_Compile",        "PyAST_CompileObject",
    "_PyParser_ASTFromString",   "_PyParser_ASTFromFile", "PyPegen_ASTFromStringObject",
    "PyPegen_ASTFromFileObject",
};

static bool exports(const struct image *image, const char *name) {
    return image_find_export(image, name, &(struct image_symbol){0});
}

bool python_build_is_in(const struct image *image) {
    return exports(image, "PyEval_EvalFrameEx") && exports(image, "Py_GetVersion");
}

static struct cursor export_content(const struct image *image, const char *name) {
    struct image_symbol symbol;
    return cursor_of(image_find_export(image, name, &symbol) ? image_bytes_at(image, symbol.address)
                                                             : (struct span){0});
}

static bool needs_musl(const struct image *image) {
    struct span names = image->exports.names;
    return names.size && memmem(names.data, names.size, "libc.musl", strlen("libc.musl"));
}

/* Fills in the layout. Returns what kind of Python it is if that fails, and otherwise NULL. */
static char *find_layout(const struct image *image, struct python_layout *layout) {
    uint64_t published[PUBLISHED_WORDS];
    struct cursor runtime = export_content(image, "_PyRuntime");
    for (size_t i = 0; i < PUBLISHED_WORDS; i++)
        published[i] = cursor_u64(&runtime);
    struct cursor stated = export_content(image, "Py_Version");
    struct python_signs signs = {.stated_version = cursor_u32(&stated),
                                 .has_3_9 = exports(image, "PyFrame_GetBack"),
                                 .has_3_10 = exports(image, "PyIter_Send"),
                                 .forgets_references = exports(image, "_Py_ForgetReference"),
                                 .published = published};
    uint32_t version = python_version(&signs), minor = python_minor(version);
    enum arch_id arch = image_arch(image) ? image_arch(image)->id : ARCH_X86;
    if (!version)
        return string_copy("a Python older than 3.9");
    if ((arch != ARCH_X86_64 && arch != ARCH_AARCH64) || image_arch(image) != arch_native())
        return string_format("Python 3.%u, except as a 64-bit program under a 64-bit Scorch",
                             minor);
    if (minor > PYTHON_NEWEST_MINOR)
        return string_format("Python %u.%u", version >> 24, minor);
    if (minor > PYTHON_NEWEST_FREE_THREADED && published[PUBLISHED_IS_FREE_THREADED] == 1)
        return string_format("a free-threaded Python 3.%u", minor);
    if (minor <= 10 && needs_musl(image))
        return string_format("Python 3.%u with musl", minor);
    if (!python_layout_find(&signs, layout) || !exports(image, "_PyRuntime"))
        return string_format("this build of Python 3.%u, a prerelease or one with other structures",
                             minor);
    return NULL;
}

/* A direct call or jump. x86's instructions are not decoded, so some are none. */
struct branch {
    uint64_t target;
    struct native_function function; /* that holds the target */
};

/* How far the branch at the start of `code` leads from there, or 0 if there is none. */
static int64_t branch_distance(const struct arch *arch, struct cursor code) {
    if (arch->id == ARCH_AARCH64) {
        uint32_t word = cursor_u32(&code);
        return (word & 0x7c000000) == 0x14000000 ? (int32_t)(word << 6) / 16 : 0; /* b and bl */
    }
    uint8_t opcode = cursor_u8(&code);
    if (opcode == 0xe8 || opcode == 0xe9) /* call and jmp */
        return 5 + (int64_t)(int32_t)cursor_u32(&code);
    return opcode == 0x0f && cursor_u8(&code) >> 4 == 8 ? 6 + (int64_t)(int32_t)cursor_u32(&code)
                                                        : 0;
}

/* Goes through the branches that leave `from`. `*offset` starts as 0. */
static bool next_branch(struct image *image, struct native_function from, size_t *offset,
                        struct branch *branch) {
    struct span code = image_code_at(image, from.start);
    size_t step = image_arch(image)->id == ARCH_AARCH64 ? 4 : 1;
    while (*offset < from.end - from.start && *offset < code.size && *offset < LARGEST_FUNCTION) {
        int64_t distance = branch_distance(image_arch(image), cursor_at(code, *offset));
        branch->target = from.start + *offset + (uint64_t)distance;
        *offset += step;
        if ((branch->target < from.start || branch->target >= from.end) &&
            image_code_at(image, branch->target).size &&
            image_function_range(image, branch->target, &branch->function.start,
                                 &branch->function.end))
            return true;
    }
    return false;
}

/* gcc moves the code that a function seldom runs elsewhere, under no exported name. Nothing else
 * is entered in its middle, so that part has the majority of such branches. */
static struct native_function cold_part(struct image *image, struct native_function function) {
    struct native_function leader = {0};
    struct branch branch = {0};
    size_t lead = 0;
    for (size_t offset = 0; next_branch(image, function, &offset, &branch);) {
        if (branch.target == branch.function.start)
            continue;
        leader = lead ? leader : branch.function;
        lead = leader.start == branch.function.start ? lead + 1 : lead - 1;
    }
    return lead > 1 ? leader : (struct native_function){0};
}

static uint64_t size_of(struct native_function function) {
    return function.end - function.start;
}

/* The largest function that `from` calls, directly or through small ones; or `from`. */
static struct native_function largest_callee(struct image *image, struct native_function from,
                                             unsigned depth, size_t *budget) {
    struct native_function largest = from;
    struct branch branch = {0};
    if (size_of(from) >= LEAST_COLLECTOR_SIZE || depth == WRAPPER_LIMIT)
        return from;
    for (size_t offset = 0; *budget && next_branch(image, from, &offset, &branch);) {
        if (branch.target != branch.function.start)
            continue;
        --*budget;
        struct native_function callee = largest_callee(image, branch.function, depth + 1, budget);
        largest = size_of(callee) > size_of(largest) ? callee : largest;
    }
    return largest;
}

static struct native_function exported_function(const struct image *image, const char *name) {
    struct image_symbol symbol;
    if (!image_find_export(image, name, &symbol))
        return (struct native_function){0};
    return (struct native_function){.start = symbol.address, .end = symbol.address + symbol.size};
}

static void add_function(struct python_build *build, struct image *image,
                         struct native_function function, enum native_role role) {
    struct native_function parts[] = {function, cold_part(image, function)};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        parts[i].role = role;
        if (size_of(parts[i]))
            vec_push(&build->functions, parts[i]);
    }
}

struct python_build *python_build_study(struct image *image) {
    struct python_build *build = memory_new(1, sizeof *build);
    AUTO_FREE char *kind = find_layout(image, &build->layout);
    if (kind) {
        build->obstacle = string_format("Scorch cannot read the frames of %s, so its stacks are "
                                        "only native",
                                        kind);
        return build;
    }
    build->runtime = exported_function(image, "_PyRuntime").start;
    add_function(build, image, exported_function(image, EVALUATOR), NATIVE_EVALUATOR);
    for (size_t i = 0; i < ARRAY_LEN(compilers); i++) {
        struct native_function compiler = exported_function(image, compilers[i]);
        if (size_of(compiler) < LEAST_COMPILER_SIZE)
            compiler = largest_callee(image, compiler, WRAPPER_LIMIT - 1, &(size_t){CALLEE_LIMIT});
        add_function(build, image, compiler, NATIVE_COMPILER);
    }
    /* From 3.13 it only calls the function that does the work, and the interpreter calls that. */
    struct native_function finalizer = exported_function(image, "Py_FinalizeEx");
    if (size_of(finalizer) < LEAST_COMPILER_SIZE)
        finalizer = largest_callee(image, finalizer, WRAPPER_LIMIT - 1, &(size_t){CALLEE_LIMIT});
    add_function(build, image, finalizer, NATIVE_FINALIZER);
    /* No version exports the collector itself. A wrong guess is harmless, since a frame counts only
     * while the interpreter says that it is collecting. */
    struct native_function collector =
        largest_callee(image, exported_function(image, "PyGC_Collect"), 0, &(size_t){CALLEE_LIMIT});
    add_function(build, image, collector, NATIVE_COLLECTOR);
    return build;
}

void python_build_free(struct python_build *build) {
    free(build->obstacle);
    vec_free(&build->functions);
    free(build);
}

enum native_role python_build_role(const struct python_build *build, uint64_t address) {
    vec_for_each (function, &build->functions)
        if (address >= function->start && address < function->end)
            return function->role;
    return NATIVE_OTHER;
}
