#include "analysis/threads/findings.h"

#include "symbols/names/bare_name.h"

#include <math.h>

/* The least shares that are worth a finding. */
#define SPIN_SHARE 0.1    /* of the CPU time */
#define SERIAL_SHARE 0.15 /* these two of the elapsed time */
#define IMBALANCE_SHARE 0.05
#define AWAITED_SHARE 0.05 /* of the ranks' time */
#define LEAST_CPU_NS 50e6

enum {
    MOST_REGIONS = 2
};

static const char *name_of(const struct profile *profile, uint32_t function) {
    return profile_string(profile, profile->functions.items[function].name);
}

static struct finding finding_at(const struct profile *profile, const char *code, double share,
                                 const struct cost *cost) {
    return (struct finding){
        .code = code,
        .view = "threads",
        .share = share,
        .figure = caveat_percent(share),
        .function = name_of(profile, cost->place.function),
        .file = profile_string(profile, cost->place.file),
        .line = cost->place.line,
    };
}

const char *spin_site_kind(const struct profile *profile, const struct spin_site *site) {
    const char *module = profile_string(profile, profile->functions.items[site->in].module_name);
    return site->activity == ACTIVITY_IDLE       ? "idle"
           : site->activity == ACTIVITY_MPI_WAIT ? "mpi"
           : text_is_listed(module, OPENMP_MODULES " " TBB_MODULES) ||
                   text_is_listed(name_of(profile, site->in), "GOMP_* gomp_* __kmp*")
               ? "runtime"
               : "loop";
}

static void find_spinning(const struct profile *profile, const struct scaling *scaling,
                          struct findings *findings) {
    if (scaling_spin_share(scaling) < SPIN_SHARE)
        return;
    const struct spin_site *site = scaling->spins.items;
    for (const struct spin_site *other = site; other < site + scaling->spins.len; other++) {
        if (other->activity != ACTIVITY_IDLE && other->cost.ns * 4 >= site->cost.ns) {
            site = other;
            break;
        }
    }
    struct finding finding =
        finding_at(profile, "spinning", scaling_spin_share(scaling), &site->cost);
    const char *kind = spin_site_kind(profile, site);
    finding.advice =
        strcmp(kind, "loop") == 0
            ? "Block instead, on a mutex or a condition variable, or hold the lock for less time."
            : "Shorten what is waited for, since faster code there gains nothing.";
    finding.is_symptom = strcmp(kind, "loop") != 0;
    AUTO_FREE char *name = bare_name(finding.function);
    if (site->activity == ACTIVITY_IDLE)
        findings_add(findings, finding, "of the CPU time is spinning, mostly by idle workers.");
    else
        findings_add(findings, finding, "of the CPU time is spinning, %s of it %s %s.",
                     caveat_percent(site->cost.ns / (double)scaling->spin_ns).text,
                     site->activity == ACTIVITY_MPI_WAIT ? "in MPI, called from"
                     : strcmp(kind, "loop")              ? "in the runtime, called from"
                                                         : "in",
                     name);
}

static bool is_in_python(const struct profile *profile, struct place place) {
    return place.function < profile->functions.len &&
           strcmp(profile_string(profile, profile->functions.items[place.function].module_name),
                  "[python]") == 0;
}

static void find_serial_section(const struct profile *profile, const struct scaling *scaling,
                                struct findings *findings) {
    if (scaling->width < 2 || !scaling->serial.len ||
        scaling_share_of_run(scaling, scaling->sure_serial_ns) < SERIAL_SHARE)
        return;
    const struct cost *most = scaling->serial.items;
    struct finding finding = finding_at(profile, "serial-section",
                                        scaling_share_of_run(scaling, scaling->serial_ns), most);
    AUTO_FREE char *advice = string_format(
        "Spread that part over the %zu threads, which would make the run %.2f times as fast.",
        scaling->width, scaling_serial_speedup(scaling, scaling->serial_ns));
    bool needs_gil = is_in_python(profile, most->place);
    finding.advice = needs_gil ? "Spread that part over processes, since only the thread that "
                                 "holds the GIL runs Python."
                               : advice;
    finding.rerun = needs_gil && !profile_has_waits(profile) ? "-A waits" : NULL;
    AUTO_FREE char *name = bare_name(finding.function);
    findings_add(findings, finding, "of the run is serial, %s of it in %s.",
                 caveat_percent(fmin(most->ns / scaling->serial_ns, 1)).text, name);
}

static void find_uneven_regions(const struct profile *profile, const struct scaling *scaling,
                                struct findings *findings) {
    for (size_t i = 0; i < scaling->regions.len && i < MOST_REGIONS; i++) {
        const struct parallel_region *region = &scaling->regions.items[i];
        struct finding finding = finding_at(
            profile, "imbalance", scaling_share_of_run(scaling, region->cost.ns), &region->cost);
        if (finding.share < IMBALANCE_SHARE || !region->is_beyond_noise)
            continue;
        AUTO_FREE char *advice = string_format("Try schedule(dynamic) or schedule(static, 1): even "
                                               "shares would make the run %.2f times as fast.",
                                               scaling_speedup(scaling, region->cost.ns));
        finding.advice = advice;
        AUTO_FREE char *name = bare_name(finding.function);
        findings_add(findings, finding,
                     "of the run is lost in a parallel region of %s: its busiest thread has %.2f "
                     "times the mean work.",
                     name, 1 / (1 - region_imbalance(region)));
    }
}

/* How much more the others wait for a rank than for the rest, function by function. What they wait
 * for every rank alike is the cost of communicating, and no imbalance. */
static double excess_of_rank(const struct scaling *scaling, uint32_t process) {
    AUTO(map_free) struct map others_ns = {0}; /* by function */
    vec_for_each (awaited, &scaling->awaited)
        if (awaited->process != process)
            map_insert(&others_ns, awaited->cost.place.function, NULL)->value +=
                (uint64_t)fmin(awaited->cost.ns, 0x1p62);
    double excess = 0;
    vec_for_each (awaited, &scaling->awaited) {
        const struct map_entry *others = map_find(&others_ns, awaited->cost.place.function);
        double usual = others ? (double)others->value / (double)(scaling->ranks.len - 1) : 0;
        excess += awaited->process == process ? fmax(awaited->cost.ns - usual, 0) : 0;
    }
    return excess;
}

static void find_awaited_rank(const struct profile *profile, const struct scaling *scaling,
                              struct findings *findings) {
    double all_ns = 0;
    const struct rank_time *most = scaling->ranks.items;
    vec_for_each (rank, &scaling->ranks) {
        all_ns += rank->work_ns + rank->wait_ns;
        most = rank->awaited_ns > most->awaited_ns ? rank : most;
    }
    if (!most || excess_of_rank(scaling, most->process) <= AWAITED_SHARE * all_ns)
        return;
    const struct awaited_rank *awaited = scaling->awaited.items;
    while (awaited->process != most->process)
        awaited++;
    struct finding finding =
        finding_at(profile, "imbalance", most->awaited_ns / all_ns, &awaited->cost);
    struct short_text rank = rank_text(profile, most->process);
    finding.subject = rank.text;
    finding.advice = "Give that rank less to do, or overlap the wait with other work.";
    AUTO_FREE char *name = bare_name(finding.function);
    findings_add(findings, finding,
                 "of the ranks' time is spent waiting in MPI for %s, %s of it while that is in %s.",
                 rank.text, caveat_percent(awaited->cost.ns / most->awaited_ns).text, name);
}

void findings_of_scaling(const struct profile *profile, const struct scaling *scaling,
                         struct findings *findings) {
    if ((double)(scaling->work_ns + scaling->spin_ns) < LEAST_CPU_NS)
        return;
    find_awaited_rank(profile, scaling, findings);
    find_serial_section(profile, scaling, findings);
    find_uneven_regions(profile, scaling, findings);
    find_spinning(profile, scaling, findings);
}
