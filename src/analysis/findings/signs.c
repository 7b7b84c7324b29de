#include "analysis/findings/signs.h"

#include "base/text.h"
#include "symbols/names/bare_name.h"

const struct cause_words causes[WASTE_COUNT] = {
    [WASTE_UNOPTIMISED] =
        {.code = "unoptimised-build",
         .evidence = "is in code that was compiled without optimisation",
         .advice = {"Build with -O2 (in CMake, -DCMAKE_BUILD_TYPE=RelWithDebInfo) before you "
                    "change any code.",
                    [LANGUAGE_RUST] =
                        "Build with cargo's --release, or rustc's -O, before you change any code."},
         .least_share = 0.2,
         .least_ns = 20e6},
    [WASTE_ALLOCATION] =
        {.code = "allocation-churn",
         .evidence = "goes to allocating and freeing memory",
         .advice = {"Reuse one block across the calls, reserve its room ahead, or keep small "
                    "values on the stack.",
                    [LANGUAGE_PYTHON] =
                        "Make the large object once, outside the loop, and update it in place."},
         .least_share = 0.2,
         .least_ns = 20e6},
    [WASTE_COLLECTION] = {.code = "garbage-collection",
                          .evidence = "is in garbage collection",
                          .least_share = 0.1,
                          .least_ns = 5e6},
    [WASTE_COPYING] =
        {.code = "copying",
         .evidence = "goes to copying memory",
         .advice =
             {"Pass a pointer in place of a copy, or move an index in place of the data.",
              [LANGUAGE_CXX] =
                  "Pass by reference, use std::move or a view, and grow containers at their end.",
              [LANGUAGE_RUST] =
                  "Borrow or move the value in place of a copy, and grow a Vec at its end.",
              [LANGUAGE_PYTHON] = "Collect the pieces in a list and join them once, in place of += "
                                  "or slicing; for a queue, use collections.deque."},
         .least_share = 0.35,
         .least_ns = 60e6},
    [WASTE_SYSTEM_CALLS] =
        {.code = "small-system-calls",
         .evidence = "goes to system calls that each do little",
         .advice =
             {"Read and write through a buffer, such as that of stdio, and do not flush it for "
              "each item.",
              [LANGUAGE_CXX] = "Read and write through a buffer, and do not flush it for each "
                               "item, as std::endl does.",
              [LANGUAGE_RUST] = "Wrap the file, or stdout, in a BufReader or a BufWriter.",
              [LANGUAGE_PYTHON] =
                  "Read and write through a buffered file, and do not flush it for each item."},
         .least_share = 0.25,
         .least_ns = 40e6},
    [WASTE_PAGE_FAULTS] =
        {.code = "page-faults",
         .evidence = "goes to page faults",
         .advice =
             {"Keep the memory and use it again, in place of freeing it and asking for more."},
         .least_share = 0.25,
         .least_ns = 60e6},
    [WASTE_EXCEPTIONS] =
        {.code = "exceptions",
         .evidence = "goes to throwing and catching exceptions",
         .advice =
             {"Test for the common failure, or return it as a value, and throw only for rare ones.",
              [LANGUAGE_RUST] = "Return a Result for the common failure, in place of a panic."},
         .least_share = 0.1,
         .least_ns = 20e6},
    [WASTE_REGEX] = {.code = "regex-compilation",
                     .evidence = "goes to compiling regular expressions",
                     .advice = {"Compile each pattern once, outside the loop, and keep it."},
                     .least_share = 0.1,
                     .least_ns = 40e6},
    [WASTE_SEARCH] =
        {.code = "linear-search",
         .evidence = "goes to searching one element after another",
         .advice =
             {"Keep the keys in a hash table, or sort them and search by halves.",
              [LANGUAGE_CXX] = "Keep the keys in a std::unordered_set or map, or sort them and use "
                               "std::lower_bound.",
              [LANGUAGE_RUST] =
                  "Keep the keys in a HashSet or HashMap, or sort them and use binary_search."},
         .least_share = 0.2,
         .least_ns = 60e6},
    [WASTE_STRLEN] =
        {.code = "repeated-strlen",
         .evidence = "goes to finding the ends of strings",
         .advice = {"Take the length once, outside the loop, or keep it beside the string."},
         .least_share = 0.2,
         .least_ns = 60e6},
    [WASTE_STRING_COMPARISON] =
        {.code = "string-comparison",
         .evidence = "goes to comparing strings",
         .advice = {"If this searches a list, keep the keys in a hash table; otherwise compare "
                    "numbers that stand for them."},
         .least_share = 0.45,
         .least_ns = 60e6},
};

/* Of a constructor or an assignment: its argument is another container, which stays. */
static bool takes_a_container(const char *name) {
    const char *argument = strstr(name, "(std::");
    return argument && text_ends_with(name, " const&)") &&
           !text_is_listed(argument, "(std::allocator* (std::initializer_list* (std::less*");
}

static bool takes_a_string(const char *name) {
    return strstr(name, "basic_string");
}

/* The placement form allocates nothing. */
static bool is_not_placement(const char *name) {
    return !strstr(name, "void*");
}

static const char fewer_calls[] =
    "Make fewer of them: keep the answer or the open file, or pass more with each call.";

/* A function has the first that fits. */
const struct sign signs[] = {
    {WASTE_NONE},
    [SIGN_UNOPTIMISED] = {WASTE_UNOPTIMISED},

    {WASTE_ALLOCATION,
     .names =
         "malloc calloc realloc memalign posix_memalign aligned_alloc int_malloc strdup "
         "rust_alloc rust_realloc rust_alloc_zeroed mi_malloc je_malloc rjem_malloc tc_malloc"},
    {WASTE_ALLOCATION, .names = "operator?new*", .fits = is_not_placement},
    {WASTE_ALLOCATION, .names = "runtime.mallocgc", .yields = true},
    {WASTE_ALLOCATION,
     .names = "free cfree free_sized int_free operator?delete* rust_dealloc mi_free je_free rjem_* "
              "tc_free",
     .is_aftermath = true},
    {WASTE_ALLOCATION, .names = "*", .modules = "libjemalloc* libtcmalloc* libmimalloc*"},
    {WASTE_ALLOCATION,
     .names =
         "std::vector::_M_realloc_insert std::vector::_M_realloc_append *::__push_back_slow_path",
     .advice = "Call reserve() before filling the vector, or keep one vector and clear() it."},
    {WASTE_ALLOCATION, .names = "alloc::raw_vec::RawVec::grow_one",
     .advice = "Make the Vec with_capacity(), or keep one and clear() it."},

    {WASTE_COLLECTION, .names = "[garbage*", .modules = "[java]",
     .advice = "Allocate less, keep less alive, or give the JVM more heap with -Xmx."},
    {WASTE_COLLECTION, .names = "[garbage*", .modules = "[javascript]",
     .advice = "Allocate less, keep less alive, or give Node a larger --max-semi-space-size."},
    {WASTE_COLLECTION, .names = "[garbage*", .modules = "[python]",
     .advice = "Make fewer containers, call gc.freeze() once lasting data is loaded, or raise "
               "gc.set_threshold()."},
    {WASTE_COLLECTION, .names = "runtime.gcBgMarkWorker runtime.gcAssistAlloc runtime.bgsweep",
     .advice = "Allocate less, keep fewer pointers alive, or raise GOGC."},

    {WASTE_COPYING, .names = "memcpy* memmove* mempcpy* runtime.memmove", .yields = true},
    {WASTE_COPYING,
     .names = "*::vector::vector *::vector::operator= *::map::map *::map::operator= *::set::set "
              "*::unordered_map::unordered_map *::unordered_set::unordered_set *::deque::deque "
              "*::list::list",
     .fits = takes_a_container, .makes_new = true,
     .advice =
         "Take the container by const reference, or std::move it if the old one is not needed."},
    {WASTE_COPYING, .names = "std::operator+", .fits = takes_a_string, .yields = true,
     .makes_new = true,
     .advice = "Append to one string with +=, since + copies its left side each time."},
    {WASTE_COPYING, .names = "std::vector::erase",
     .advice =
         "Erase many at once with std::remove_if, or use a std::deque to take from the front."},
    {WASTE_COPYING,
     .names = "alloc::vec::Vec::clone *::HashMap::clone *::HashSet::clone *::BTreeMap::clone",
     .advice = "Borrow the value in place of cloning it, or share it with Rc or Arc."},
    {WASTE_COPYING, .names = "alloc::vec::Vec::remove alloc::vec::Vec::insert",
     .advice = "Use a VecDeque, or swap_remove or retain, so that the other elements stay where "
               "they are."},
    {WASTE_COPYING, .names = "deepcopy", .modules = "[python]", .files = "*/copy.py",
     .advice = "Copy only the part that changes, in place of copy.deepcopy."},

    {WASTE_SYSTEM_CALLS,
     .names = "read write pread pwrite pread64 pwrite64 readv writev read_nocancel write_nocancel",
     .yields = true, .moves_bytes = true},
    {WASTE_SYSTEM_CALLS,
     .names =
         "send sendto sendmsg recv recvfrom recvmsg lseek lseek64 llseek stat stat64 lstat64 "
         "fstat64 "
         "fstatat fstatat64 statx access open open64 openat64 close close_nocancel getpid getppid "
         "getuid getrusage getrandom fcntl64 sigprocmask",
     .advice = fewer_calls, .yields = true},
    {WASTE_SYSTEM_CALLS, .names = "syscall", .advice = fewer_calls, .is_direct = true,
     .yields = true},

    {WASTE_PAGE_FAULTS,
     .names = "asm_exc_page_fault page_fault do_page_fault handle_mm_fault el0_da do_DataAbort",
     .is_of_kernel = true},
    {WASTE_PAGE_FAULTS, .names = "munmap", .is_aftermath = true},

    {WASTE_EXCEPTIONS,
     .names = "cxa_throw cxa_rethrow cxa_allocate_exception Unwind_RaiseException std::__throw_* "
              "core::panicking::panic* std::panicking::begin_panic* std::panic::resume_unwind"},
    {WASTE_EXCEPTIONS, .names = "Unwind_Resume cxa_end_catch", .is_aftermath = true},

    {WASTE_REGEX, .names = "regcomp pcre_compile* pcre2_compile* *::basic_regex::basic_regex "
                           "*::basic_regex::_M_compile "
                           "std::__detail::_Compiler::_Compiler re2::RE2::Init "
                           "regex::regex::string::Regex::new regexp.compile"},
    {WASTE_REGEX, .names = "compile", .modules = "[python]",
     .files = "*/re/_compiler.py */sre_compile.py"},
    {WASTE_REGEX, .names = "java.util.regex.Pattern.compile", .modules = "[java]"},

    {WASTE_SEARCH, .names = "lfind lsearch std::find std::find_if std::__1::find std::__1::find_if "
                            "core::slice::contains "
                            "core::slice::iter::Iter::position core::slice::iter::Iter::find "
                            "core::slice::iter::Iter::any"},
    {WASTE_SEARCH, .modules = "[java]",
     .names =
         "java.util.ArrayList.indexOf java.util.ArrayList.contains java.util.LinkedList.indexOf"},

    {WASTE_STRLEN, .names = "strlen*", .is_direct = true},
    {WASTE_STRLEN, .names = "strcat* strncat*", .is_direct = true,
     .advice = "Keep a pointer to the end and append there, since strcat starts from the beginning "
               "each time."},

    {WASTE_STRING_COMPARISON, .names = "strcmp* strncmp* strcasecmp* strncasecmp*",
     .is_direct = true},
    {WASTE_STRING_COMPARISON, .names = "std::operator== std::operator!=", .fits = takes_a_string,
     .is_direct = true},

    /* Sorting and looking up have to compare, and filling a buffer has to copy. */
    {.names = "qsort* bsearch tsearch tfind hsearch* std::sort std::stable_sort std::lower_bound "
              "std::_Rb_tree::* std::_Hashtable::* core::slice::sort::*",
     .hides = 1 << WASTE_STRING_COMPARISON | 1 << WASTE_COPYING},
    {.names = "fread fwrite fgets fputs getdelim IO_* *printf* *::xsputn *::xsgetn "
              "*::basic_string::append "
              "*::basic_string::_M_append alloc::vec::Vec::extend_from_slice std::io::*",
     .hides = 1 << WASTE_COPYING},
    /* Splitting text has to look at every byte. */
    {.names = "core::slice::iter::Split* core::slice::iter::RSplit* core::str::*",
     .hides = 1 << WASTE_SEARCH},
};

static const char *without_prefixes(const char *name) {
    static const char *const prefixes[] = {"_", "GI_", "libc_", "rustc::"};
    for (size_t i = 0; i < ARRAY_LEN(prefixes);) {
        bool is_there = text_starts_with(name, prefixes[i]);
        name += is_there ? strlen(prefixes[i]) : 0;
        i = is_there ? 0 : i + 1;
    }
    return name;
}

uint8_t sign_of(const struct profile *profile, const struct profile_function *function) {
    const char *full_name = profile_string(profile, function->plain_name);
    const char *module = profile_string(profile, function->module_name);
    bool is_interpreted =
        profile->modules.items[function->module].recorded->info.kind == MODULE_INTERPRETED;
    AUTO_FREE char *bare = is_interpreted || function->kernel ? NULL : bare_name(full_name);
    const char *name = bare ? without_prefixes(bare) : full_name;
    /* A list cannot hold a space, and a stub stands for the function that it leads to. */
    for (char *at = bare; at && *(at += strcspn(at, " @"));)
        *at = *at == ' ' ? '?' : '\0';
    for (const struct sign *sign = signs; sign < signs + ARRAY_LEN(signs); sign++)
        if (sign->names && sign->is_of_kernel == function->kernel &&
            (sign->modules ? text_is_listed(module, sign->modules) : !is_interpreted) &&
            text_is_listed(name, sign->names) && (!sign->fits || sign->fits(full_name)) &&
            (!sign->files || text_is_listed(profile_string(profile, function->file), sign->files)))
            return (uint8_t)(sign - signs);
    return 0;
}

enum language language_of(const char *file) {
    return text_is_listed(file, "*.cc *.cpp *.cxx *.C *.hh *.hpp") ? LANGUAGE_CXX
           : text_ends_with(file, ".rs")                           ? LANGUAGE_RUST
           : text_ends_with(file, ".py")                           ? LANGUAGE_PYTHON
                                                                   : LANGUAGE_ANY;
}
