/* One depth-first search gives each step the header of its innermost loop, by the method of Wei,
 * Mao, Zou and Chen. Unlike one by dominators, it also finds a loop that has several entries. */
#include "symbols/loops/nesting.h"

#include "recording/loops.h"

enum {
    /* Links between headers that may be followed, for each step. Compiled code needs a few; code
     * that was made to take quadratic time has no loops. */
    EFFORT_PER_STEP = 256
};

struct node {
    uint32_t header;   /* of the innermost loop that it is in but does not head; or NO_STEP */
    uint32_t position; /* 1 + its place on the path of the search; 0 if it is not on it */
    uint32_t next_way; /* how many of its ways on have been tried */
    bool is_seen, is_header;
};

struct search {
    const struct control_flow *flow;
    struct node *nodes;
    u32_vec orphans, path;
    u32_vec finished; /* each step after all that it leads to, but for the ways back */
    uint64_t effort_left;
};

static bool spend_effort(struct search *search) {
    return search->effort_left && search->effort_left--;
}

/* Weaves `header` into the chain of headers around `step`, which is ordered by the path. */
static void put_in_loop(struct search *search, uint32_t step, uint32_t header) {
    struct node *nodes = search->nodes;
    while (header != NO_STEP && step != header && spend_effort(search)) {
        uint32_t known = nodes[step].header;
        if (known == NO_STEP || nodes[known].position < nodes[header].position) {
            nodes[step].header = header;
            step = header;
            header = known;
        } else {
            step = known;
        }
    }
}

/* NO_STEP once there are no more. */
static uint32_t next_successor(struct search *search, uint32_t number) {
    const struct flow_step *step = &search->flow->steps.items[number];
    uint32_t way = search->nodes[number].next_way++;
    if (step->is_indirect_jump)
        return search->flow->indirect_jumps == 1 && way < search->orphans.len
                   ? search->orphans.items[way]
                   : NO_STEP;
    if (step->target != NO_STEP && way-- == 0)
        return step->target;
    return way == 0 && step->falls_through ? number + 1 : NO_STEP;
}

static void enter(struct search *search, uint32_t step) {
    vec_push(&search->path, step);
    search->nodes[step].is_seen = true;
    search->nodes[step].position = (uint32_t)search->path.len;
}

static void search_from(struct search *search, uint32_t root) {
    struct node *nodes = search->nodes;
    for (enter(search, root); search->path.len;) {
        uint32_t step = *vec_last(&search->path), next = next_successor(search, step);
        if (next == NO_STEP) {
            nodes[step].position = 0;
            vec_push(&search->finished, step);
            if (--search->path.len)
                put_in_loop(search, *vec_last(&search->path), nodes[step].header);
        } else if (!nodes[next].is_seen) {
            enter(search, next);
        } else {
            nodes[next].is_header |= nodes[next].position > 0;
            while (next != NO_STEP && !nodes[next].position && spend_effort(search))
                next = nodes[next].header;
            put_in_loop(search, step, next);
        }
    }
}

/* Backwards, `finished` has each header before the rest of its loop. */
static void collect_loops(const struct search *search, struct nesting *nesting) {
    for (size_t i = search->finished.len; i-- > 0;) {
        uint32_t step = search->finished.items[i], header = search->nodes[step].header;
        uint32_t loop = header == NO_STEP ? 0 : nesting->innermost[header];
        uint32_t depth = loop ? nesting->loops.items[loop - 1].depth + 1 : 0;
        if (search->nodes[step].is_header && loop)
            nesting->loops.items[loop - 1].is_outer = true;
        if (search->nodes[step].is_header && depth < LOOP_DEPTH_LIMIT) {
            vec_push(&nesting->loops,
                     (struct nested_loop){.header = step, .parent = loop, .depth = depth});
            loop = (uint32_t)nesting->loops.len;
        }
        nesting->innermost[step] = loop;
        if (loop)
            vec_push(&nesting->loops.items[loop - 1].steps, step);
    }
}

struct nesting nesting_find(const struct control_flow *flow) {
    size_t count = flow->steps.len;
    AUTO_FREE struct node *nodes = memory_new(count, sizeof *nodes);
    struct search search = {
        .flow = flow, .nodes = nodes, .effort_left = (uint64_t)count * EFFORT_PER_STEP};
    for (uint32_t i = 0; i < count; i++) {
        nodes[i].header = NO_STEP;
        if (flow->steps.items[i].is_orphan)
            vec_push(&search.orphans, i);
    }
    for (uint32_t i = 0; i < count; i++)
        if (!nodes[i].is_seen)
            search_from(&search, i);
    struct nesting nesting = {.innermost = memory_new(count, sizeof *nesting.innermost)};
    if (search.effort_left)
        collect_loops(&search, &nesting);
    vec_free(&search.orphans);
    vec_free(&search.path);
    vec_free(&search.finished);
    return nesting;
}

void nesting_free(struct nesting *nesting) {
    vec_for_each (loop, &nesting->loops)
        vec_free(&loop->steps);
    vec_free(&nesting->loops);
    free(nesting->innermost);
}

bool nesting_holds(const struct nesting *nesting, uint32_t loop, uint32_t step) {
    uint32_t at = step == NO_STEP ? 0 : nesting->innermost[step];
    while (at > loop + 1)
        at = nesting->loops.items[at - 1].parent;
    return at == loop + 1;
}
