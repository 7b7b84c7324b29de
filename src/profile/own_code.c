#include "profile/own_code.h"

#include "base/text.h"
#include "profile/fold.h"
#include "profile/machinery.h"
#include "symbols/names/bare_name.h"

#include <fnmatch.h>

/* The lists are those of text_is_listed. */
static const char system_modules[] =
    "libc.so* libc-* libc.musl* ld-* ld.so* libm.so* libm-* libmvec* libpthread* librt.* librt-* "
    "libdl.* libdl-* libstdc++* libc++* libgcc_s* libunwind* libatomic* libgfortran* libquadmath* "
    "libgomp* libomp* libiomp* libtbb* libstd-* libasan* libtsan* libubsan* libjemalloc* "
    "libtcmalloc* libmimalloc* libscorch* libjava.so libnio.so libnet.so libzip.so libjimage.so "
    "node nodejs libuv.so* ntdll.* kernel32.dll kernelbase.dll msvcrt.dll ucrtbase.dll wine "
    "wine64 wine*-preloader";
static const char system_paths[] = "*/lib-dynload/*";
static const char library_paths[] =
    "/lib/* /lib32/* /lib64/* /usr/lib* /usr/local/lib* /nix/store/* /snap/* *-packages/* "
    "*/node_modules/* */envs/* */windows/system32/*";
static const char shared_objects[] = "*.so *.so.* *.dll *.node";

static const char system_sources[] =
    "*/include/c++/* */lib/gcc/* */lib/clang/* /usr/include/bits/* *-gnu/bits/* *-gnu/c++/* "
    "*-gnueabihf/c++/* /rustc/* */rustlib/* "
    "/rust/deps/* library/std/* library/core/* library/alloc/* *sysdeps/* */libgcc/* "
    "*/libstdc++-v3/* */libgfortran/* */mingw-w64-crt/* <frozen* node:*";
static const char library_sources[] =
    "/usr/include/* /usr/local/include/* */.cargo/registry/* */.cargo/git/* /usr/share/cargo/* "
    "*/pkg/mod/* *-packages/* */node_modules/* /usr/share/nodejs/* */third_party/* */third-party/* "
    "*/3rdparty/* */vendor/* */_deps/* */subprojects/* */vcpkg_installed/* */.conan*";
/* Python's standard library is around its packages, so this comes after `library_sources`. */
static const char python_library[] = "*/lib/python3* */lib64/python3*";
/* What an installer wrote to start a package's program, which then is the nearest thing to own. */
static const char launchers[] = "*/bin/*";
/* Python puts the file name of code that was made at run time in angle brackets. Libraries make
 * most of it, such as the methods of a dataclass, but these hold what somebody typed. */
static const char typed_sources[] = "<stdin* <python-input-* <ipython-input-*";
static const char command_source[] = "<string>"; /* of `python -c`, but also of `exec` */

/* For functions without a source file. The second part is what a static program has of libc. */
static const char system_names[] =
    "std::* core::* alloc::* <std::* <core::* <alloc::* hashbrown::* operator* _start __* _IO_* "
    "_dl_* _int_* _Unwind_* pthread_* futex_* lll_* gomp_* GOMP_* start_thread clone clone3 "
    "read readv pread pread64 write writev pwrite pwrite64 recv recvfrom recvmsg send sendto "
    "sendmsg connect accept accept4 open open64 openat close fsync fdatasync msync flock lockf "
    "fcntl fcntl64 ioctl syscall sleep usleep nanosleep clock_nanosleep thrd_sleep thrd_join "
    "mtx_lock cnd_wait cnd_timedwait poll ppoll select pselect epoll_wait epoll_pwait wait wait4 "
    "waitpid waitid system do_system pause sigsuspend sigwait sigwaitinfo sigtimedwait sem_wait "
    "sem_timedwait do_futex_wait semop semtimedop sched_yield fread fwrite fgets fputs puts getc "
    "getchar getline getdelim fflush printf fprintf vfprintf snprintf new_do_write malloc calloc "
    "realloc free cfree memcpy memmove memset memcmp strlen strcmp qsort qsort_r msort_with_tmp";
static const char own_names[] = "*_MOD_*"; /* a Fortran module's, which begin with underscores */

/* Go's standard library can lie anywhere, and Java's sources have no folder. */
static const char go_packages[] =
    "runtime.* runtime/* internal/* vendor/* syscall.* sync.* sync/* os.* os/* time.* net.* net/* "
    "fmt.* io.* io/* bufio.* bytes.* strings.* strconv.* sort.* slices.* maps.* math.* math/* "
    "reflect.* regexp.* regexp/* encoding/* crypto.* crypto/* compress/* container/* context.* "
    "errors.* hash/* unicode.* unicode/* log.* log/* path.* path/* text/* html/* archive/* "
    "database/* go/* type:*";
static const char java_packages[] = "java.* javax.* jdk.* sun.* com.sun.* kotlin.* scala.*";
static const char java_libraries[] =
    "org.apache.* org.springframework.* org.hibernate.* org.eclipse.* org.junit.* org.slf4j.* "
    "org.openjdk.* org.jboss.* org.postgresql.* ch.qos.* com.google.* com.fasterxml.* com.mysql.* "
    "com.zaxxer.* io.netty.* io.grpc.* io.vertx.* reactor.* kotlinx.* akka.* clojure.* groovy.* "
    "org.codehaus.*";

static bool matches_pattern(const struct profile *profile, const char *text) {
    vec_for_each (pattern, &profile->own_patterns) {
        AUTO_FREE char *anywhere = string_format("*%s*", *pattern);
        if (*text && fnmatch(anywhere, text, 0) == 0)
            return true;
    }
    return false;
}

static enum code_rank rank_of_module(const struct profile *profile, uint32_t number) {
    const struct profile_module *module = &profile->modules.items[number];
    const struct module_info *info = &module->recorded->info;
    const char *name = profile_string(profile, module->name);
    if (info->kind == MODULE_INTERPRETED || info->kind == MODULE_ANONYMOUS)
        return RANK_OWN;
    if (info->kind != MODULE_FILE || text_is_listed(name, system_modules) ||
        text_is_listed(info->path, system_paths))
        return RANK_SYSTEM;
    bool is_shared = text_is_listed(name, shared_objects);
    bool looks_installed = text_is_listed(info->path, library_paths) ||
                           (module->recorded->names->level < NAMES_LINES &&
                            text_is_listed(info->path, "*/lib/* */lib64/*"));
    return is_shared && looks_installed ? RANK_LIBRARY : RANK_OWN;
}

static enum code_rank rank_of_source(const char *path) {
    return text_is_listed(path, system_sources)    ? RANK_SYSTEM
           : text_is_listed(path, library_sources) ? RANK_LIBRARY
           : text_is_listed(path, python_library)  ? RANK_SYSTEM
                                                   : RANK_OWN;
}

bool source_is_of_library(const char *path) {
    return rank_of_source(path) != RANK_OWN;
}

static enum code_rank find_rank_of_name(const struct profile *profile,
                                        const struct profile_function *function) {
    const struct module_info *module = &profile->modules.items[function->module].recorded->info;
    const char *name = profile_string(profile, function->plain_name);
    const char *file = profile_string(profile, function->file);
    if (*name == '[' || (function->unnamed && module->kind != MODULE_FILE) ||
        text_ends_with(name, "@plt"))
        return RANK_SYSTEM;
    if (module->kind == MODULE_INTERPRETED) {
        if (strcmp(module->path, "[java]") == 0)
            return text_is_listed(name, java_packages)    ? RANK_SYSTEM
                   : text_is_listed(name, java_libraries) ? RANK_LIBRARY
                                                          : RANK_OWN;
        return !*file ? RANK_SYSTEM : RANK_OWN;
    }
    if (function_is_machinery(profile, function) ||
        (text_is_listed(file, "*.go *.s") && text_is_listed(name, go_packages)))
        return RANK_SYSTEM;
    if (*file)
        return RANK_OWN;
    AUTO_FREE char *bare = bare_name(name);
    return text_is_listed(bare, system_names) && !text_is_listed(bare, own_names) ? RANK_SYSTEM
                                                                                  : RANK_OWN;
}

static enum code_rank rank_of_name(const struct profile *profile,
                                   const struct profile_function *function) {
    return (enum code_rank)FUNCTION_TRAIT(profile, function - profile->functions.items,
                                          rank_of_name, find_rank_of_name(profile, function));
}

static enum code_rank lower(enum code_rank one, enum code_rank other) {
    return one < other ? one : other;
}

bool function_is_of_system(const struct profile *profile, const struct profile_function *function) {
    return rank_of_module(profile, function->module) == RANK_SYSTEM ||
           rank_of_source(profile_string(profile, function->file)) == RANK_SYSTEM ||
           rank_of_name(profile, function) == RANK_SYSTEM;
}

/* By function: its source file, or 0. A function that a compiler made of the program's code, such
 * as the body of an OpenMP region under GCC, is declared nowhere but has lines. The caller frees
 * them. */
static uint32_t *source_files(const struct profile *profile) {
    uint32_t *files = memory_new(profile->functions.len, sizeof *files);
    for (size_t i = 0; i < profile->functions.len; i++)
        files[i] = profile->functions.items[i].file;
    vec_for_each (place, &profile->places)
        files[place->function] = files[place->function] ?: place->file;
    return files;
}

/* A program's debug information covers what the user compiled, so the rest of it was linked in. */
static void demote_linked_code(const struct profile *profile, const uint32_t *files,
                               uint8_t *ranks) {
    AUTO_FREE bool *has_own_source = memory_new(profile->modules.len, sizeof *has_own_source);
    AUTO_FREE bool *has_packages = memory_new(profile->modules.len, sizeof *has_packages);
    for (size_t i = 0; i < profile->functions.len; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        has_own_source[function->module] |= files[i] && ranks[i] == RANK_OWN;
        has_packages[function->module] |= ranks[i] == RANK_LIBRARY;
    }
    for (size_t i = 0; i < profile->functions.len; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        enum module_kind kind = profile->modules.items[function->module].recorded->info.kind;
        bool is_linked_in = kind == MODULE_FILE && has_own_source[function->module] && !files[i];
        bool is_launcher = kind == MODULE_INTERPRETED && has_packages[function->module] &&
                           text_is_listed(profile_string(profile, function->file), launchers);
        if (ranks[i] == RANK_OWN && (is_linked_in || is_launcher))
            ranks[i] = RANK_LIBRARY;
    }
}

static void demote_generated_code(const struct profile *profile, uint8_t *ranks) {
    AUTO_FREE bool *has_script = memory_new(profile->modules.len, sizeof *has_script);
    for (size_t i = 0; i < profile->functions.len; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        has_script[function->module] |=
            ranks[i] == RANK_OWN && *profile_string(profile, function->file) != '<';
    }
    for (size_t i = 0; i < profile->functions.len; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        const char *file = profile_string(profile, function->file);
        if (ranks[i] == RANK_OWN && *file == '<' && !text_is_listed(file, typed_sources) &&
            strcmp(profile_string(profile, function->module_name), "[python]") == 0 &&
            (has_script[function->module] || strcmp(file, command_source) != 0))
            ranks[i] = RANK_LIBRARY;
    }
}

/* A pattern for a module leaves out the standard headers that were compiled into it. */
static void apply_patterns(const struct profile *profile, const uint32_t *files, uint8_t *ranks) {
    for (size_t i = 0; i < profile->functions.len; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        const struct module_info *module = &profile->modules.items[function->module].recorded->info;
        const char *file = profile_string(profile, files[i]);
        bool is_header = rank_of_source(file) == RANK_SYSTEM &&
                         rank_of_module(profile, function->module) != RANK_SYSTEM;
        bool is_own = matches_pattern(profile, file) ||
                      (matches_pattern(profile, module->path) && !is_header) ||
                      (module->kind == MODULE_INTERPRETED && strcmp(module->path, "[java]") == 0 &&
                       matches_pattern(profile, profile_string(profile, function->plain_name)));
        ranks[i] = (uint8_t)(is_own ? RANK_OWN : lower(ranks[i], RANK_LIBRARY));
    }
}

uint8_t *code_ranks(const struct profile *profile) {
    AUTO_FREE uint32_t *files = source_files(profile);
    AUTO_FREE uint8_t *by_module = memory_new(profile->modules.len, 1);
    for (uint32_t i = 0; i < profile->modules.len; i++)
        by_module[i] = (uint8_t)rank_of_module(profile, i);
    AUTO_FREE uint8_t *by_file = memory_new(profile->strings.strings.len, 1); /* 1 + rank, or 0 */
    uint8_t *ranks = memory_new(profile->functions.len, 1);
    for (size_t i = 0; i < profile->functions.len; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        if (!by_file[files[i]])
            by_file[files[i]] = (uint8_t)(1 + rank_of_source(profile_string(profile, files[i])));
        enum code_rank rank =
            lower(by_module[function->module], (enum code_rank)(by_file[files[i]] - 1));
        ranks[i] =
            (uint8_t)(rank == RANK_SYSTEM ? rank : lower(rank, rank_of_name(profile, function)));
    }
    if (profile->own_patterns.len) {
        apply_patterns(profile, files, ranks);
    } else {
        demote_generated_code(profile, ranks);
        demote_linked_code(profile, files, ranks);
    }
    return ranks;
}

struct own_place own_place_of(const struct profile *profile, const uint8_t *ranks, uint32_t stack) {
    struct own_place best = {0};
    for (uint32_t callee = 0; !stack_is_root(stack); stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        for (uint32_t level = 0; level < frame->place_count; level++) {
            const struct place *place = profile_place(profile, frame, level);
            enum code_rank rank = ranks[place->function];
            if (!best.place || rank > best.rank)
                best = (struct own_place){
                    .place = place, .rank = rank, .stack = stack, .callee = callee};
            if (rank == RANK_OWN)
                return best;
            callee = 1 + place->function;
        }
    }
    return best;
}

struct charger {
    struct profile *profile;
    const uint8_t *ranks;
    bool inlines;
    /* By frame and rank: 2 + the frame with only the places of that rank, or 0 until it is known.
     */
    uint32_t (*trimmed)[RANK_COUNT];
};

static uint32_t first_level(const struct charger *charger, const struct profile_frame *frame) {
    return charger->inlines ? 0 : frame->place_count - 1;
}

static uint32_t trim_frame(struct charger *charger, uint32_t number, uint8_t rank) {
    struct profile *profile = charger->profile;
    struct profile_frame frame = profile->frames.items[number], trimmed = frame;
    trimmed.first_place = (uint32_t)profile->chains.len;
    for (uint32_t level = first_level(charger, &frame); level < frame.place_count; level++) {
        uint32_t place = profile->chains.items[frame.first_place + level];
        if (charger->ranks[profile->places.items[place].function] >= rank)
            vec_push(&profile->chains, place);
    }
    trimmed.place_count = (uint32_t)profile->chains.len - trimmed.first_place;
    if (!trimmed.place_count)
        return FRAME_DROPPED;
    if (trimmed.place_count == frame.place_count - first_level(charger, &frame)) {
        profile->chains.len = trimmed.first_place;
        return number;
    }
    vec_push(&profile->frames, trimmed);
    return (uint32_t)profile->frames.len - 1;
}

static uint32_t keep_own_places(void *context, uint8_t rank, uint32_t stack) {
    struct charger *charger = context;
    uint32_t frame = charger->profile->stacks.items[stack].frame;
    uint32_t *known = &charger->trimmed[frame][rank];
    *known = *known ?: 2 + trim_frame(charger, frame, rank);
    return *known - 2;
}

void profile_add_own_stacks(struct profile *profile, bool inlines) {
    if (profile->own_stacks)
        return;
    AUTO_FREE uint8_t *ranks = code_ranks(profile);
    struct charger charger = {.profile = profile,
                              .ranks = ranks,
                              .inlines = inlines,
                              .trimmed = memory_new(profile->frames.len, sizeof *charger.trimmed)};
    AUTO_FREE uint8_t *by_frame = memory_new(profile->frames.len, 1); /* the highest rank in it */
    for (size_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        for (uint32_t level = first_level(&charger, frame); level < frame->place_count; level++) {
            uint8_t rank = ranks[profile_place(profile, frame, level)->function];
            by_frame[i] = rank > by_frame[i] ? rank : by_frame[i];
        }
    }
    size_t count = profile->stacks.len;
    AUTO_FREE uint8_t *highest = memory_new(count, 1);
    for (uint32_t i = STACK_END_COUNT; i < count; i++) {
        uint8_t above = highest[profile->stacks.items[i].parent];
        uint8_t here = by_frame[profile->stacks.items[i].frame];
        highest[i] = here > above ? here : above;
    }
    AUTO_VEC folded_stack_vec added = {0};
    struct folding folding = {.stacks = profile->stacks.items,
                              .count = count,
                              .rules = highest,
                              .rule_count = RANK_COUNT,
                              .fold_leaf = keep_own_places,
                              .context = &charger};
    profile->own_stacks = stacks_fold(&folding, (uint32_t)count, &added);
    free(charger.trimmed);
    vec_for_each (stack, &added)
        vec_push(&profile->stacks, *stack);
}
