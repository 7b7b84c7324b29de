/* No task's id can be had from a tracepoint's pointer without knowing the kernel's structures. So
 * the table knows a new member by the address of its task, and each CPU notes at a switch whether
 * the next one is a member. That note alone is not enough: on Linux 7.3 it was seen to be stale for
 * whole time slices. So a member is also listed by its id, from when it first leaves a CPU or
 * exits. Ids are too small to be addresses.
 *
 * An address's value is the id that is listed for it, or 0. An id's value is 1 if we added it and
 * its address is not known yet. */
#include "collect/bpf/task_filter.h"

#include "base/file.h"
#include "collect/bpf/code.h"
#include "machine/system.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum {
    KEY = -8, /* places in a program's frame */
    VALUE = -16,
    KERNEL_MINOR_BITS = 20,
    HOOK_COUNT = 5,
};

struct task_filter {
    int members;
    int is_member_running; /* one value for each CPU */
    int overflow;          /* one value */
    int program, hooks[HOOK_COUNT];
    struct stat pid_namespace;
    bool overflowed;
    struct kernel_code_event pieces[HOOK_COUNT];
    size_t piece_count;
};

static void call_with_key(bpf_code *code, enum bpf_func_id helper, int map) {
    bpf_set_map(code, ARGUMENT_1, map);
    bpf_set_address(code, ARGUMENT_2, KEY);
    bpf_call(code, helper);
}

/* Leaves RESULT pointing at the value of a map that has only one. */
static size_t if_only_value(bpf_code *code, int map) {
    bpf_store_number(code, FRAME, KEY, 0);
    call_with_key(code, BPF_FUNC_map_lookup_elem, map);
    return bpf_if(code, RESULT);
}

/* A tracepoint's arguments are at KEPT_1. */
static void key_of_argument(bpf_code *code, int16_t number) {
    bpf_load(code, RESULT, KEPT_1, (int16_t)(number * 8));
    bpf_store(code, FRAME, KEY, RESULT);
}

/* Leaves it in RESULT too. */
static void key_of_current_id(bpf_code *code, const struct task_filter *filter) {
    const struct stat *space = &filter->pid_namespace;
    if (space->st_ino == FIRST_PID_NAMESPACE) {
        bpf_call(code, BPF_FUNC_get_current_pid_tgid);
    } else {
        bpf_set(code, ARGUMENT_1,
                (uint64_t)major(space->st_dev) << KERNEL_MINOR_BITS | minor(space->st_dev));
        bpf_set(code, ARGUMENT_2, space->st_ino);
        bpf_set_address(code, ARGUMENT_3, KEY);
        bpf_set(code, ARGUMENT_4, sizeof(struct bpf_pidns_info));
        bpf_call(code, BPF_FUNC_get_ns_current_pid_tgid); /* zeros in another namespace */
        bpf_load(code, RESULT, FRAME, KEY);
    }
    bpf_keep_low_half(code, RESULT);
    bpf_store(code, FRAME, KEY, RESULT);
}

/* Sets KEPT_2 to 1 or 0. */
static void find_key(bpf_code *code, const struct task_filter *filter) {
    call_with_key(code, BPF_FUNC_map_lookup_elem, filter->members);
    bpf_set(code, KEPT_2, 0);
    size_t found = bpf_if(code, RESULT);
    bpf_set(code, KEPT_2, 1);
    bpf_end_if(code, found);
}

/* With what is at VALUE. */
static void add_key(bpf_code *code, const struct task_filter *filter) {
    bpf_set_address(code, ARGUMENT_3, VALUE);
    bpf_set(code, ARGUMENT_4, BPF_ANY);
    call_with_key(code, BPF_FUNC_map_update_elem, filter->members);
    size_t failed = bpf_if(code, RESULT), has_value = if_only_value(code, filter->overflow);
    bpf_store_number(code, RESULT, 0, 1);
    bpf_end_if(code, has_value);
    bpf_end_if(code, failed);
}

static size_t if_current_is_member(bpf_code *code, const struct task_filter *filter) {
    key_of_current_id(code, filter);
    find_key(code, filter);
    size_t has_value = if_only_value(code, filter->is_member_running);
    bpf_load(code, RESULT, RESULT, 0);
    size_t is_running = bpf_if(code, RESULT);
    bpf_set(code, KEPT_2, 1);
    bpf_end_if(code, is_running);
    bpf_end_if(code, has_value);
    return bpf_if(code, KEPT_2);
}

static void at_sample(bpf_code *code, const struct task_filter *filter) {
    size_t is_member = if_current_is_member(code, filter);
    bpf_return(code, 1);
    bpf_end_if(code, is_member);
}

/* Removes the task of that argument, with its id. */
static void forget(bpf_code *code, const struct task_filter *filter, int16_t argument) {
    key_of_argument(code, argument);
    call_with_key(code, BPF_FUNC_map_lookup_elem, filter->members);
    size_t is_member = bpf_if(code, RESULT);
    bpf_load(code, RESULT, RESULT, 0);
    bpf_store(code, FRAME, KEY, RESULT);
    call_with_key(code, BPF_FUNC_map_delete_elem, filter->members);
    key_of_argument(code, argument);
    call_with_key(code, BPF_FUNC_map_delete_elem, filter->members);
    bpf_end_if(code, is_member);
}

/* Lists the current task, which that argument points to, by its address and its id. It has no id
 * in another pid namespace. */
static size_t if_listed_by_id(bpf_code *code, const struct task_filter *filter, int16_t argument) {
    key_of_current_id(code, filter);
    bpf_copy(code, KEPT_2, RESULT);
    size_t has_id = bpf_if(code, KEPT_2);
    forget(code, filter, argument);
    key_of_argument(code, argument);
    bpf_store(code, FRAME, VALUE, KEPT_2);
    add_key(code, filter);
    bpf_store(code, FRAME, KEY, KEPT_2);
    bpf_store_number(code, FRAME, VALUE, 0);
    add_key(code, filter);
    return has_id;
}

/* The arguments are whether it is a preemption, the task that leaves, and the next. */
static void at_switch(bpf_code *code, const struct task_filter *filter) {
    key_of_argument(code, 1);
    find_key(code, filter);
    key_of_current_id(code, filter);
    call_with_key(code, BPF_FUNC_map_lookup_elem, filter->members);
    size_t has_listed_id = bpf_if(code, RESULT), lacks_address = bpf_if_zero(code, KEPT_2);
    bpf_load(code, KEPT_2, RESULT, 0); /* 0 for a stranger who got an id that a member gave up */
    call_with_key(code, BPF_FUNC_map_delete_elem, filter->members);
    size_t either = bpf_else(code, lacks_address);
    bpf_set(code, KEPT_2, 0);
    bpf_end_if(code, either);
    bpf_end_if(code, has_listed_id);
    size_t is_half_listed = bpf_if(code, KEPT_2);
    bpf_end_if(code, if_listed_by_id(code, filter, 1));
    bpf_end_if(code, is_half_listed);

    key_of_argument(code, 2);
    find_key(code, filter);
    size_t has_value = if_only_value(code, filter->is_member_running);
    bpf_store(code, RESULT, 0, KEPT_2);
    bpf_end_if(code, has_value);
}

/* Where the first argument is the current task, the CPU's note is not needed. */
static size_t if_first_is_member(bpf_code *code, const struct task_filter *filter) {
    key_of_current_id(code, filter);
    find_key(code, filter);
    size_t lacks_id = bpf_if_zero(code, KEPT_2);
    key_of_argument(code, 0);
    find_key(code, filter);
    bpf_end_if(code, lacks_id);
    return bpf_if(code, KEPT_2);
}

/* Its last switch must not be what clears the CPU's note. */
static void at_exit(bpf_code *code, const struct task_filter *filter) {
    size_t is_member = if_first_is_member(code, filter);
    size_t has_id = if_listed_by_id(code, filter, 0);
    size_t has_value = if_only_value(code, filter->is_member_running);
    bpf_store_number(code, RESULT, 0, 0);
    bpf_end_if(code, has_value);
    bpf_end_if(code, has_id);
    bpf_end_if(code, is_member);
}

static void at_death(bpf_code *code, const struct task_filter *filter) {
    forget(code, filter, 0);
}

static void add_newborn(bpf_code *code, const struct task_filter *filter, int16_t argument) {
    key_of_argument(code, argument);
    bpf_store_number(code, FRAME, VALUE, 0);
    add_key(code, filter);
}

/* The kernel may skip a program, so a stranger can be born where a dead member is listed. */
static void at_birth(bpf_code *code, const struct task_filter *filter) {
    forget(code, filter, 0);
    size_t is_member = if_current_is_member(code, filter);
    add_newborn(code, filter, 0);
    bpf_end_if(code, is_member);
}

/* This follows at_birth and overrules it, for all but the threads of io_uring and vhost. */
static void at_fork(bpf_code *code, const struct task_filter *filter) {
    forget(code, filter, 1);
    size_t is_member = if_first_is_member(code, filter);
    add_newborn(code, filter, 1);
    bpf_end_if(code, is_member);
}

typedef void program_body(bpf_code *code, const struct task_filter *filter);

static const struct {
    const char *tracepoint, *name;
    program_body *body;
} hooks[HOOK_COUNT] = {
    {"sched_switch", "scorch_switch", at_switch},
    {"task_newtask", "scorch_birth", at_birth},
    {"sched_process_fork", "scorch_fork", at_fork},
    {"sched_process_exit", "scorch_exit", at_exit},
    {"sched_process_free", "scorch_death", at_death},
};

static int open_program(const struct task_filter *filter, enum bpf_prog_type type, const char *name,
                        program_body *body) {
    AUTO_VEC bpf_code code = {0};
    bpf_copy(&code, KEPT_1, ARGUMENT_1);
    body(&code, filter);
    bpf_return(&code, 0);
    return bpf_program_open(type, name, &code);
}

/* False with errno. No thread has the id that it tries. */
static bool can_change_members(const struct task_filter *filter) {
    uint64_t key = UINT32_MAX;
    return bpf_map_do(BPF_MAP_UPDATE_ELEM, filter->members, &key, &(uint64_t){1}) == 0 &&
           bpf_map_do(BPF_MAP_DELETE_ELEM, filter->members, &key, NULL) == 0;
}

/* False with errno. */
static bool open_in_kernel(struct task_filter *filter) {
    filter->overflow = bpf_map_open(BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), 1);
    if (filter->overflow < 0)
        return false;
    filter->is_member_running = bpf_map_open(BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(uint32_t), 1);
    if (filter->is_member_running < 0)
        return false;
    filter->members = bpf_map_open(BPF_MAP_TYPE_HASH, sizeof(uint64_t), 2 * TASK_FILTER_CAPACITY);
    if (filter->members < 0 || !can_change_members(filter))
        return false;
    filter->program = open_program(filter, BPF_PROG_TYPE_PERF_EVENT, "scorch_sample", at_sample);
    if (filter->program < 0)
        return false;
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        AUTO_CLOSE int program =
            open_program(filter, BPF_PROG_TYPE_RAW_TRACEPOINT, hooks[i].name, hooks[i].body);
        filter->hooks[i] = program < 0 ? -1 : bpf_tracepoint_open(hooks[i].tracepoint, program);
        if (filter->hooks[i] < 0)
            return false;
        uint64_t address;
        uint32_t size;
        if (bpf_program_place(program, &address, &size))
            filter->pieces[filter->piece_count++] =
                (struct kernel_code_event){address, size, hooks[i].name, .is_bpf = true};
    }
    return true;
}

static struct error *find_namespace(bool is_for_children, struct stat *own) {
    struct stat of_children;
    if (stat("/proc/self/ns/pid", own) != 0 ||
        stat("/proc/self/ns/pid_for_children", &of_children) != 0)
        return error_new("/proc does not tell which pid namespace this is");
    if (own->st_ino != FIRST_PID_NAMESPACE &&
        (!is_for_children || own->st_ino != of_children.st_ino))
        return error_new("within a pid namespace, only a command that starts there can be");
    return NULL;
}

struct error *task_filter_open(bool is_for_children, struct task_filter **filter) {
    struct task_filter *made = memory_new(1, sizeof *made);
    *made = (struct task_filter){-1, -1, -1, -1, {-1, -1, -1, -1, -1}};
    struct error *err = find_namespace(is_for_children, &made->pid_namespace);
    if (!err && !open_in_kernel(made))
        err = errno == EPERM || errno == EACCES
                  ? error_hint(error_new("this user may not load the BPF filter for that"),
                               "run with sudo")
                  : error_errno(errno, "the kernel refuses the BPF filter for that");
    if (err)
        task_filter_close(TAKE(made));
    *filter = made;
    return err;
}

void task_filter_close(struct task_filter *filter) {
    if (!filter)
        return;
    for (size_t i = 0; i < HOOK_COUNT; i++)
        file_close(&filter->hooks[i]);
    file_close(&filter->program);
    file_close(&filter->members);
    file_close(&filter->is_member_running);
    file_close(&filter->overflow);
    free(filter);
}

int task_filter_apply(const struct task_filter *filter, int event_fd) {
    return ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, filter->program) == 0 ? 0 : errno;
}

void task_filter_add(struct task_filter *filter, uint32_t tid) {
    filter->overflowed |=
        bpf_map_do(BPF_MAP_UPDATE_ELEM, filter->members, &(uint64_t){tid}, &(uint64_t){1}) != 0;
}

void task_filter_remove(const struct task_filter *filter, uint32_t tid) {
    bpf_map_do(BPF_MAP_DELETE_ELEM, filter->members, &(uint64_t){tid}, NULL);
}

size_t task_filter_code(const struct task_filter *filter, const struct kernel_code_event **pieces) {
    *pieces = filter->pieces;
    return filter->piece_count;
}

bool task_filter_overflowed(const struct task_filter *filter) {
    uint64_t mark = 0;
    bpf_map_do(BPF_MAP_LOOKUP_ELEM, filter->overflow, &(uint32_t){0}, &mark);
    return mark || filter->overflowed;
}
