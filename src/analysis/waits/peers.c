#include "analysis/waits/peers.h"

#include "base/clock.h"

#include <sys/param.h>

#define AT_ONCE MILLISECOND         /* two wake-ups by one call */
#define NO_TURN (100 * MICROSECOND) /* a thread that waits again so soon was not let through */
#define MOSTLY 0.8
#define SOMETIMES 0.2
#define LOCK_IS_CONTENDED 2 /* the value on which most mutexes sleep */

enum {
    LEAST_WAITS = 2, /* from which to judge, besides those that the program's exit may have ended */
};

/* The waits for one object. */
struct object {
    VEC(const struct past_wait *) waits;
    struct map waiters; /* by lane */
};

struct evidence {
    double ns, ns_by_peers, ns_at_once;
    size_t ended, ended_by_peers;
    struct time_range bounds;
    size_t all_waits; /* of its waiters, wherever they blocked */
};

static int woken_first(const void *a, const void *b) {
    const struct past_wait *one = *(const struct past_wait *const *)a,
                           *other = *(const struct past_wait *const *)b;
    return COMPARE(one->woken, other->woken) ?: COMPARE(one->lane, other->lane);
}

static bool is_let_through(const struct history *history, const struct past_wait *wait) {
    return wait == vec_last(&history->lanes.items[wait->lane].waits) ||
           wait[1].from > wait->to + NO_TURN || wait[1].row->function != wait->row->function;
}

/* `first` was woken no later than `second`. */
static bool are_released_at_once(const struct history *history, const struct past_wait *first,
                                 const struct past_wait *second) {
    return first->waker != NO_LANE && first->waker == second->waker &&
           second->from < first->woken && second->woken < first->woken + AT_ONCE &&
           is_let_through(history, first) && is_let_through(history, second);
}

static struct evidence gather(const struct history *history, struct object *object,
                              const size_t *blocked_waits) {
    struct evidence evidence = {.bounds.from = TIME_NO_END};
    if (object->waits.len > 1)
        qsort((void *)object->waits.items, object->waits.len, sizeof(void *), woken_first);
    for (size_t i = 0; i < object->waits.len; i++) {
        const struct past_wait *const *at = &object->waits.items[i], *wait = *at;
        double ns = (double)(wait->to - wait->from);
        bool is_by_peer = wait->waker != NO_LANE && map_find(&object->waiters, wait->waker);
        bool is_at_once = (i && are_released_at_once(history, at[-1], wait)) ||
                          (i + 1 < object->waits.len && are_released_at_once(history, wait, at[1]));
        evidence.ns += ns;
        evidence.ns_by_peers += is_by_peer ? ns : 0;
        evidence.ns_at_once += is_at_once ? ns : 0;
        evidence.ended += wait->waker != NO_LANE;
        evidence.ended_by_peers += is_by_peer;
        evidence.bounds.from = MIN(evidence.bounds.from, wait->from);
        evidence.bounds.to = MAX(evidence.bounds.to, wait->to);
    }
    for (struct map_entry *entry = NULL; (entry = map_next(&object->waiters, entry));)
        evidence.all_waits += blocked_waits[entry->key];
    return evidence;
}

static enum wait_purpose judge(const struct object *object, const struct evidence *evidence) {
    const struct past_wait *first = object->waits.items[0];
    enum wait_purpose purpose = first->row->purpose;
    if (evidence->ended < LEAST_WAITS + object->waiters.len)
        return purpose;
    /* Threads cannot be taking turns while all of them wait. */
    bool may_take_turns = evidence->ns <= ((double)object->waiters.len - MOSTLY) *
                                              (double)time_range_length(evidence->bounds);
    bool is_at_once = evidence->ns_at_once >= MOSTLY * evidence->ns;
    bool is_by_peers = may_take_turns && evidence->ns_by_peers >= MOSTLY * evidence->ns;
    if (purpose == PURPOSE_CONDITION)
        return !is_by_peers ? PURPOSE_WORK : is_at_once ? PURPOSE_BARRIER : PURPOSE_LOCK;
    if (first->lock->awaited_value == LOCK_IS_CONTENDED)
        return PURPOSE_LOCK;
    if (is_at_once && is_by_peers)
        return PURPOSE_BARRIER;
    if (may_take_turns && (double)evidence->ended_by_peers >= SOMETIMES * (double)evidence->ended)
        return PURPOSE_LOCK;
    /* A holder may never have to wait itself. But then its victims have other waits too. */
    return (double)object->waits.len >= MOSTLY * (double)evidence->all_waits ? PURPOSE_WORK
                                                                             : PURPOSE_LOCK;
}

static bool is_undecided(const struct past_wait *wait) {
    return wait->lock &&
           (wait->row->purpose == PURPOSE_CONDITION || wait->row->purpose == PURPOSE_SEMAPHORE);
}

void peers_settle_purposes(struct history *history) {
    AUTO(dict_free) DICT(struct object) objects = {0};
    AUTO_FREE size_t *blocked_waits = memory_new(history->lanes.len + 1, sizeof *blocked_waits);
    vec_for_each (lane, &history->lanes) {
        vec_for_each (wait, &lane->waits) {
            blocked_waits[wait->lane] += wait_is_blocked(wait);
            if (!is_undecided(wait))
                continue;
            /* A producer and a consumer may share a condition variable, and are no peers. */
            uint32_t function = wait->row->purpose == PURPOSE_CONDITION ? wait->row->function : 0;
            struct object *object = dict_insert(&objects, NULL, FUTEX_KEY(history, wait),
                                                KEY_NUMBERS(wait->row->purpose, function));
            vec_push(&object->waits, wait);
            map_insert(&object->waiters, wait->lane, NULL);
        }
    }
    for (struct object *object = NULL; (object = dict_next(&objects, object));) {
        struct evidence evidence = gather(history, object, blocked_waits);
        enum wait_purpose purpose = judge(object, &evidence);
        vec_for_each (wait, &object->waits)
            wait_row_set_purpose(history_row(history, (*wait)->stack, NULL), purpose);
        vec_free(&object->waits);
        map_free(&object->waiters);
    }
}
