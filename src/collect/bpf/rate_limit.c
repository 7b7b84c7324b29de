/* A token bucket in one number: the time by which the samples that have passed are paid for. */
#include "collect/bpf/rate_limit.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/bpf/code.h"

enum {
    KEY = -8, /* a place in the program's frame */
    /* In nanoseconds of debt: none is dropped up to the first, and all from the sum of the two. */
    FREE_DEBT = 1 << 25,
    THINNED_DEBT = 1 << 26,
};

int rate_limit_open(uint32_t rate) {
    AUTO_CLOSE int paid_at = bpf_map_open(BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), 1);
    if (paid_at < 0)
        return -1;
    AUTO_VEC bpf_code program = {0};
    bpf_code *code = &program;
    bpf_store_number(code, FRAME, KEY, 0);
    bpf_set_map(code, ARGUMENT_1, paid_at);
    bpf_set_address(code, ARGUMENT_2, KEY);
    bpf_call(code, BPF_FUNC_map_lookup_elem);
    size_t has_value = bpf_if(code, RESULT);
    bpf_copy(code, KEPT_1, RESULT);
    bpf_call(code, BPF_FUNC_ktime_get_ns);
    bpf_copy(code, KEPT_2, RESULT);
    bpf_call(code, BPF_FUNC_get_prandom_u32);
    bpf_compute(code, RESULT, BPF_AND, THINNED_DEBT - 1);
    bpf_compute(code, RESULT, BPF_ADD, FREE_DEBT);
    bpf_add(code, RESULT, KEPT_2);

    bpf_load(code, ARGUMENT_1, KEPT_1, 0);
    size_t owes_too_much = bpf_if_above(code, ARGUMENT_1, RESULT);
    bpf_return(code, 0);
    bpf_end_if(code, owes_too_much);
    size_t owes_nothing = bpf_if_above(code, KEPT_2, ARGUMENT_1);
    bpf_copy(code, ARGUMENT_1, KEPT_2);
    bpf_end_if(code, owes_nothing);
    bpf_compute(code, ARGUMENT_1, BPF_ADD, (int32_t)(SECOND / rate));
    bpf_store(code, KEPT_1, 0, ARGUMENT_1);
    bpf_end_if(code, has_value);
    bpf_return(code, 1);
    return bpf_program_open(BPF_PROG_TYPE_PERF_EVENT, "scorch_thin", code);
}
