#include "analysis/loops/finding.h"

#include "analysis/loops/ranking.h"
#include "analysis/loops/words.h"
#include "base/text.h"
#include "profile/own_code.h"
#include "symbols/names/bare_name.h"

#define LEAST_SHARE 0.2
#define LEAST_SELF_SHARE 0.01 /* a loop that calls sin has hardly more */
/* With this part of the time in the loop itself, its callee is small enough to inline. */
#define SMALL_CALLEE_OWN_PART 0.25

enum {
    LEAST_SAMPLES = 30,
    MOST_FINDINGS = 2,
    CACHE_LINE_BYTES = 64,
};

#define BIT(name) (UINT64_C(1) << OBSTACLE_##name)

/* No change of flags, and no small one of the source, gets a compiler past these. */
static const uint64_t lasting_obstacles = BIT(COUNTER_IN_MEMORY) | BIT(ATOMIC) |
                                          BIT(POINTER_CHASE) | BIT(DEPENDENCY) | BIT(INDIRECT) |
                                          BIT(EARLY_EXIT) | BIT(BRANCH);

/* Those that glibc has had for vectors since 2.22. */
static const char vector_mathematics[] = "sin sinf cos cosf exp expf log logf pow powf";
/* The languages whose compilers vectorise. */
static const char c_family[] = "*.c *.h *.cc *.hh *.cpp *.hpp *.cxx *.hxx *.C *.tcc *.inl *.ipp";
static const char fortran[] = "*.f *.F *.f90 *.F90 *.f95 *.F95 *.f03 *.F03 *.f08 *.F08 *.for";

static const char *advice_on_call(const struct code_loop *loop, double own_part) {
    AUTO_FREE char *callee = loop_callee_text(loop);
    if (loop->traits & LOOP_HAS_SEVERAL_CALLEES || !*callee || text_ends_with(loop->file, ".rs"))
        return NULL;
    if (text_is_listed(callee, vector_mathematics))
        return "Take the call out of the loop if its argument does not change; otherwise build "
               "with gcc -O3 -ffast-math, which calls a vector version.";
    if (text_ends_with(loop->callee, "@plt") || own_part < SMALL_CALLEE_OWN_PART)
        return NULL;
    return "Let the compiler inline what it calls, from a header or with -flto, and build with "
           "-O3.";
}

static const char *advice_on_stride(const struct code_loop *loop) {
    if (loop->stride && loop->stride < CACHE_LINE_BYTES)
        return NULL;
    return loop->parent
               ? "Swap the loops or transpose the array, so that the inner loop walks through "
                 "adjacent elements."
           : loop->stride
               ? "Keep the fields that it uses in arrays of their own, so that it walks through "
                 "adjacent elements."
               : NULL;
}

/* Integer loops are mostly control, and gain only if they map one array to another. */
static bool works_on_arrays(const struct code_loop *loop) {
    uint64_t mapping = LOOP_READS_ARRAY | LOOP_WRITES_ARRAY | LOOP_COMPUTES;
    if (loop->traits & LOOP_USES_FLOATS)
        return loop->traits & LOOP_READS_ARRAY &&
               (loop->traits & LOOP_COMPUTES || loop_has(loop, OBSTACLE_CALL));
    if (loop->obstacles == BIT(STRIDE))
        return loop->traits & LOOP_COMPUTES;
    return (loop->traits & mapping) == mapping && !loop->obstacles;
}

const char *loop_advice(const struct code_loop *loop, double own_part) {
    bool is_rust = text_ends_with(loop->file, ".rs"),
         is_fortran = text_is_listed(loop->file, fortran);
    AUTO_FREE char *callee = loop_callee_text(loop);
    /* For a negative number, the code branches to a call of sqrt, which sets errno. That path may
     * have its own copy of the loop's test. */
    bool sets_errno =
        text_is_listed(callee, "sqrt sqrtf") && !(loop->traits & LOOP_HAS_SEVERAL_CALLEES);
    bool is_scalar = loop->form == LOOP_SCALAR ||
                     (loop->form == LOOP_VECTOR && loop_has(loop, OBSTACLE_REDUCTION));
    if (!is_scalar || loop->traits & (LOOP_IS_OUTER | LOOP_HAS_VECTOR_COPY) ||
        loop->obstacles & lasting_obstacles & ~(sets_errno ? BIT(BRANCH) | BIT(EARLY_EXIT) : 0) ||
        !works_on_arrays(loop) || !(is_rust || is_fortran || text_is_listed(loop->file, c_family)))
        return NULL;
    if (loop_has(loop, OBSTACLE_STRIDE))
        return advice_on_stride(loop);
    if (sets_errno)
        return loop_has(loop, OBSTACLE_REDUCTION)
                   ? "Build with -O3 -ffast-math, so that sqrt need not set errno and the "
                     "reduction "
                     "may be reordered; the last digits may change."
                   : "Build with -O3 -fno-math-errno, so that sqrt need not set errno.";
    if (loop_has(loop, OBSTACLE_CALL))
        return advice_on_call(loop, own_part);
    if (loop_has(loop, OBSTACLE_REDUCTION))
        return is_rust
                   ? "Keep several partial results, as over chunks_exact(8), since the compiler "
                     "may not reorder floating point; the last digits may change."
               : is_fortran
                   ? "Allow the reduction to be reordered, with !$omp simd reduction and "
                     "-fopenmp-simd, or with -O3 -ffast-math; the last digits may change."
                   : "Allow the reduction to be reordered, with #pragma omp simd reduction and "
                     "-fopenmp-simd, or with -O3 -ffast-math; the last digits may change.";
    return is_rust      ? NULL
           : is_fortran ? "Build with -O3 -march=native; if it stays scalar, -fopt-info-vec-missed "
                          "says why."
                        : "Build with -O3 -march=native, and mark arrays that cannot overlap as "
                          "restrict; if it stays scalar, gcc's -fopt-info-vec-missed says why.";
}

/* Some sample in the loop must have own code in the same frame, since the loop may be in a library
 * that was compiled into the program. */
static bool is_own(const struct profile *profile, const struct sampled_loops *found, uint32_t loop,
                   const uint8_t *ranks) {
    if (!found->loops.items[loop].code->line ||
        source_is_of_library(found->loops.items[loop].code->file))
        return false;
    for (size_t i = 0; i < profile->frames.len; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        if (found->by_frame[i] != loop + 1 ||
            profile->modules.items[frame->module].recorded->info.kind != MODULE_FILE)
            continue;
        for (uint32_t level = 0; level < frame->place_count; level++)
            if (ranks[profile_place(profile, frame, level)->function] == RANK_OWN)
                return true;
    }
    return false;
}

static void add_finding(const struct code_loop *loop, double share, const char *advice,
                        struct findings *findings) {
    AUTO_FREE char *name = bare_name(loop->function);
    AUTO_FREE char *subject = loop_name(loop);
    AUTO_FREE char *obstacles = loop_obstacles_text(loop);
    struct finding finding = {
        .code = "scalar-loop",
        .view = "loops",
        .subject = subject,
        .advice = advice,
        .figure = caveat_percent(share),
        .share = share,
        .function = loop->function,
        .file = loop->file,
        .line = (uint32_t)loop->line,
    };
    if (loop->form == LOOP_VECTOR)
        findings_add(findings, finding,
                     "is in a loop in %s that adds up its vectors one element at a time", name);
    else
        findings_add(findings, finding, "is in a scalar loop in %s%s%s%s", name,
                     *obstacles ? " (" : "", obstacles, *obstacles ? ")" : "");
}

void findings_of_loops(const struct selection *selection, struct findings *findings) {
    const struct profile *profile = selection->profile;
    if (!(profile->events.items[selection->event].info.flags & EVENT_CPU_TIME))
        return;
    AUTO(loop_ranking_free)
    struct loop_ranking ranking =
        loop_ranking_make(selection, (struct loop_search){.least_self = LEAST_SELF_SHARE,
                                                          .least_total = LEAST_SHARE});
    AUTO_FREE uint8_t *ranks = NULL;
    size_t count = 0;
    vec_for_each (number, &ranking.order) {
        const struct loop_row *row = &ranking.rows[*number];
        const struct code_loop *loop = ranking.found.loops.items[*number].code;
        /* A loop without calls has more than its own time only in page faults and interrupts. */
        struct amount amount = loop_has(loop, OBSTACLE_CALL) ? row->nearest : row->self;
        double share = amount_share(amount, selection->total);
        if (share < LEAST_SHARE || amount.samples < LEAST_SAMPLES || count == MOST_FINDINGS)
            continue;
        const char *advice = loop_advice(loop, amount_share(row->self, row->nearest));
        if (advice && !ranks)
            ranks = code_ranks(profile);
        if (advice && is_own(profile, &ranking.found, *number, ranks)) {
            add_finding(loop, share, advice, findings);
            count++;
        }
    }
}
