#include "symbols/resolve.h"

#include "base/parallel.h"
#include "symbols/code/earlier.h"
#include "symbols/code/embed.h"
#include "symbols/code/spin_loop.h"
#include "symbols/code/unoptimised.h"
#include "symbols/data/label_data.h"
#include "symbols/data/lock_names.h"
#include "symbols/find/debug_server.h"
#include "symbols/finish_stacks.h"
#include "symbols/names/names_builder.h"

#include <pthread.h>
#include <stdatomic.h>

struct job {
    uint32_t module;
    wanted_vec wanted;
};

struct resolver {
    struct recording *recording;
    const struct resolve_options *options;
    struct debug_server *server;
    struct module_symbols **opened; /* by module; kept only for embedding */
    wanted_vec *timer_leaves;       /* by module */
    VEC(struct job) jobs;
    atomic_size_t done;
    pthread_mutex_t progress_lock;
    struct progress progress; /* takes that lock */
};

static void show_locked(void *context, const char *activity, uint64_t done, uint64_t total) {
    struct resolver *resolver = context;
    pthread_mutex_lock(&resolver->progress_lock);
    progress_show(&resolver->options->progress, activity, done, total);
    pthread_mutex_unlock(&resolver->progress_lock);
}

/* How much is known of an offset: a name counts most, then a line, then inlined functions. */
static uint64_t detail(const struct names *names, const struct named_offset *at) {
    const struct place *inner = &names->places.items[at->first_place];
    const struct place *outer = inner + at->place_count - 1;
    const struct named_function *function = &names->functions.items[outer->function];
    return (uint64_t) !(function->flags & FUNCTION_UNNAMED) << 40 |
           (uint64_t)(inner->file != 0) << 39 | (uint64_t)at->place_count << 2 |
           (uint64_t)(function->file != 0) << 1 | (function->size != 0);
}

/* The better of each offset. `fresh` has every offset of `old`. */
static struct names *merged(const struct names *old, const struct names *fresh) {
    struct names_builder builder;
    names_builder_start(&builder, names_new());
    bool kept = false;
    vec_for_each (at, &fresh->offsets) {
        const struct named_offset *before = names_find(old, at->offset);
        bool keep = before && detail(old, before) > detail(fresh, at);
        names_builder_copy(&builder, keep ? old : fresh, keep ? before : at);
        vec_last(&builder.names->offsets)->spin = before ? before->spin : SPIN_NONE;
        vec_last(&builder.names->offsets)->earlier = before ? before->earlier : 0;
        kept |= keep;
    }
    const struct names *source =
        old->level > fresh->level || (kept && old->level == fresh->level) ? old : fresh;
    struct names *names = builder.names;
    names->level = source->level;
    names->origin = names_builder_string(&builder, interned(&source->strings, source->origin));
    names->problem = names_builder_string(&builder, interned(&source->strings, source->problem));
    names_builder_finish(&builder);
    return names;
}

static void run_job(struct resolver *resolver, struct job *job) {
    struct recorded_module *module = &resolver->recording->modules.items[job->module];
    struct names *old = module->names;
    for (size_t i = 0; old && i < old->offsets.len; i++)
        vec_push(&job->wanted, (struct wanted_offset){old->offsets.items[i].offset});
    vec_sort(&job->wanted, wanted_offset_order);

    struct module_symbols *symbols =
        module_symbols_open(module, resolver->options, resolver->server);
    struct names *fresh = module->names = names_new();
    module_symbols_add_names(symbols, job->wanted.items, job->wanted.len, fresh);
    module_symbols_describe(symbols, fresh);
    if (old) {
        module->names = merged(old, fresh);
        names_free(old);
        names_free(fresh);
    }
    mark_earlier_instructions(symbols, &module->info, &resolver->timer_leaves[job->module],
                              module->names);
    mark_spin_loops(symbols, &module->info, module->names);
    mark_unoptimised(symbols, &module->info, module->names);
    if (resolver->options->embed_code)
        resolver->opened[job->module] = symbols;
    else
        module_symbols_close(symbols);
    vec_free(&job->wanted);
}

static void work(void *context, size_t job) {
    struct resolver *resolver = context;
    run_job(resolver, &resolver->jobs.items[job]);
    progress_show(&resolver->progress, "finding names", ++resolver->done, resolver->jobs.len);
}

static bool covers(const struct names *names, const wanted_vec *wanted) {
    vec_for_each (offset, wanted)
        if (!names || !names_find(names, offset->offset))
            return false;
    return true;
}

static int larger_first(const void *a, const void *b) {
    return COMPARE(((const struct job *)b)->wanted.len, ((const struct job *)a)->wanted.len);
}

static void plan_jobs(struct resolver *resolver) {
    struct recording *recording = resolver->recording;
    AUTO_FREE wanted_vec *wanted = memory_new(recording->modules.len, sizeof *wanted);
    vec_for_each (frame, &recording->frames)
        vec_push(&wanted[frame->module],
                 (struct wanted_offset){frame->offset, frame->into_function});
    for (uint32_t i = 0; i < recording->modules.len; i++) {
        struct recorded_module *module = &recording->modules.items[i];
        if (wanted[i].len && (resolver->options->again || !covers(module->names, &wanted[i]))) {
            vec_push(&resolver->jobs, (struct job){i, wanted[i]});
            continue;
        }
        vec_free(&wanted[i]);
        if (!module->names)
            module->names = names_new();
    }
    vec_sort(&resolver->jobs, larger_first);
}

bool recording_has_names(const struct recording *recording) {
    vec_for_each (module, &recording->modules)
        if (module->names)
            return true;
    return false;
}

void resolve(struct recording *recording, const struct resolve_options *options) {
    AUTO_FREE struct module_symbols **opened =
        memory_new(recording->modules.len, sizeof(struct module_symbols *));
    struct resolver resolver = {.recording = recording,
                                .options = options,
                                .opened = opened,
                                .progress_lock = PTHREAD_MUTEX_INITIALIZER,
                                .progress = {show_locked, &resolver}};
    resolver.server = debug_server_new(&resolver.progress);
    if (options->again || options->embed_code || !recording_has_names(recording))
        finish_stacks(recording, options, resolver.server);
    if (options->again || !recording_has_names(recording))
        name_locks(recording, options, resolver.server);
    plan_jobs(&resolver);
    if (resolver.jobs.len) {
        resolver.timer_leaves = timer_leaves_find(recording);
        parallel_for(resolver.jobs.len, work, &resolver);
        timer_leaves_free(recording, resolver.timer_leaves);
    }
    embed_hot_code(recording, opened, options);
    label_data(recording, opened, options, resolver.server);
    for (size_t i = 0; i < recording->modules.len; i++)
        module_symbols_close(opened[i]);
    debug_server_free(resolver.server);
    vec_free(&resolver.jobs);
}
