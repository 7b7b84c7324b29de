#include "collect/sampler/short_tasks.h"

#include "base/clock.h"
#include "collect/sampler/fast_timer.h"
#include "collect/sampler/thread_cost.h"

#define REVIEW_INTERVAL (8 * MILLISECOND)
#define FIRST_PATIENCE (250 * MILLISECOND)
#define LONGEST_PATIENCE (64 * SECOND)
/* A burst of very short threads does not yet close the fast timer. */
#define ALLOWANCE (100 * MILLISECOND)

/* The first three are in periods of the first timer. */
enum {
    LONG_LIFE = 8, /* a task with so much CPU time loses about 5% of it */
    NOTABLE_SHORTFALL = 32,
    LARGEST_SHORTFALL = 96, /* so the fast timer outlasts the short tasks by no more than this */
    COPY_COST_RATIO = 10,   /* its copies take no more than this part of the CPU time */
    REVIEW_COST_RATIO = 100,
};

static void switch_to(struct short_tasks *tasks, struct sampler *sampler, unsigned level) {
    sampler_set_level(sampler, level);
    tasks->has_switched = true;
}

void short_tasks_give_way(struct short_tasks *tasks, struct sampler *sampler, uint64_t now) {
    switch_to(tasks, sampler, 0);
    tasks->patience_ns = tasks->patience_ns ?: FIRST_PATIENCE;
    tasks->resting_until = now + tasks->patience_ns;
    tasks->patience_ns *= tasks->patience_ns < LONGEST_PATIENCE ? 2 : 1;
}

static bool is_futile(const struct short_tasks *tasks, const struct sampler *sampler) {
    uint64_t affordable = sampler->cpus.len * COPY_COST_NS * COPY_COST_RATIO;
    uint64_t least_life = affordable > SHORTEST_FAST_PERIOD ? affordable : SHORTEST_FAST_PERIOD;
    return tasks->exits * least_life > tasks->cpu_ns + ALLOWANCE;
}

/* Each exit adds a long life to the shortfall, and CPU time takes from it. */
static void choose_timer(struct short_tasks *tasks, struct sampler *sampler, uint64_t now) {
    uint64_t period = sampler_timer_period(sampler, 0);
    uint64_t owed = tasks->shortfall_ns + (tasks->exits - tasks->known_exits) * LONG_LIFE * period;
    bool is_fast = sampler->level == FAST_LEVEL;
    if (!is_fast && owed < NOTABLE_SHORTFALL * period)
        return;
    uint64_t cpu_ns = sampler_count(sampler, TASK_EVENT).value;
    uint64_t used = cpu_ns > tasks->cpu_ns ? cpu_ns - tasks->cpu_ns : 0;
    uint64_t left = owed > used ? owed - used : 0, most = LARGEST_SHORTFALL * period;
    tasks->shortfall_ns = left < most ? left : most;
    tasks->known_exits = tasks->exits;
    tasks->cpu_ns += used;

    bool closes = is_futile(tasks, sampler);
    if (is_fast && (closes || !left))
        switch_to(tasks, sampler, 0);
    else if (is_fast)
        fast_timer_redraw(sampler);
    else if (!closes && !sampler->level && left >= NOTABLE_SHORTFALL * period &&
             now >= tasks->resting_until)
        switch_to(tasks, sampler, FAST_LEVEL);
    if (closes)
        sampler_close_fast_timer(sampler);
}

void short_tasks_review(struct short_tasks *tasks, struct sampler *sampler, uint64_t now) {
    bool has_news = sampler_has_fast_timer(sampler) &&
                    (tasks->exits != tasks->known_exits || sampler->level == FAST_LEVEL);
    if (now < tasks->next_review || (!has_news && !tasks->has_switched))
        return;
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    /* The kernel copies an event's state before the copy can be reached, so a task that was being
     * born during the switch may have missed it. */
    if (tasks->has_switched)
        sampler_set_level(sampler, sampler->level);
    tasks->has_switched = false;
    if (has_news)
        choose_timer(tasks, sampler, now);
    uint64_t rest = (clock_read(CLOCK_THREAD_CPUTIME_ID) - before) * REVIEW_COST_RATIO;
    tasks->next_review = now + (rest > REVIEW_INTERVAL ? rest : REVIEW_INTERVAL);
}
