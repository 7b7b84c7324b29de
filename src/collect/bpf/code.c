#include "collect/bpf/code.h"

#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static void add(bpf_code *code, unsigned operation, unsigned to, unsigned from, int16_t offset,
                int32_t number) {
    vec_push(code, (struct bpf_insn){(uint8_t)operation, to & 15, from & 15, offset, number});
}

static void add_wide(bpf_code *code, enum bpf_register to, unsigned meaning, uint64_t number) {
    add(code, BPF_LD | BPF_DW, to, meaning, 0, (int32_t)number);
    add(code, 0, 0, 0, 0, (int32_t)(number >> 32));
}

void bpf_set(bpf_code *code, enum bpf_register to, uint64_t number) {
    add_wide(code, to, 0, number);
}

void bpf_copy(bpf_code *code, enum bpf_register to, enum bpf_register from) {
    add(code, BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
}

void bpf_set_map(bpf_code *code, enum bpf_register to, int map) {
    add_wide(code, to, BPF_PSEUDO_MAP_FD, (uint32_t)map);
}

void bpf_set_address(bpf_code *code, enum bpf_register to, int16_t offset) {
    bpf_copy(code, to, FRAME);
    add(code, BPF_ALU64 | BPF_ADD, to, 0, 0, offset);
}

void bpf_load(bpf_code *code, enum bpf_register to, enum bpf_register base, int16_t offset) {
    add(code, BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0);
}

void bpf_store(bpf_code *code, enum bpf_register base, int16_t offset, enum bpf_register from) {
    add(code, BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0);
}

void bpf_store_number(bpf_code *code, enum bpf_register base, int16_t offset, int32_t number) {
    add(code, BPF_ST | BPF_MEM | BPF_DW, base, 0, offset, number);
}

void bpf_compute(bpf_code *code, enum bpf_register to, unsigned operation, int32_t number) {
    add(code, BPF_ALU64 | operation, to, 0, 0, number);
}

void bpf_add(bpf_code *code, enum bpf_register to, enum bpf_register from) {
    add(code, BPF_ALU64 | BPF_ADD | BPF_X, to, from, 0, 0);
}

void bpf_keep_low_half(bpf_code *code, enum bpf_register which) {
    add(code, BPF_ALU | BPF_MOV | BPF_X, which, which, 0, 0);
}

void bpf_call(bpf_code *code, enum bpf_func_id helper) {
    add(code, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

void bpf_return(bpf_code *code, int32_t number) {
    add(code, BPF_ALU64 | BPF_MOV, RESULT, 0, 0, number);
    add(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

size_t bpf_if(bpf_code *code, enum bpf_register tested) {
    add(code, BPF_JMP | BPF_JEQ, tested, 0, 0, 0);
    return code->len;
}

size_t bpf_if_zero(bpf_code *code, enum bpf_register tested) {
    add(code, BPF_JMP | BPF_JNE, tested, 0, 0, 0);
    return code->len;
}

size_t bpf_if_above(bpf_code *code, enum bpf_register one, enum bpf_register other) {
    add(code, BPF_JMP | BPF_JGE | BPF_X, other, one, 0, 0);
    return code->len;
}

size_t bpf_else(bpf_code *code, size_t start) {
    add(code, BPF_JMP | BPF_JA, 0, 0, 0, 0);
    bpf_end_if(code, start);
    return code->len;
}

void bpf_end_if(bpf_code *code, size_t start) {
    code->items[start - 1].off = (int16_t)(code->len - start);
}

/* The kernel wants zeros in all that a command does not use, which no initialiser of a union
 * promises. */
static union bpf_attr *cleared(union bpf_attr *attr) {
    return memset(attr, 0, sizeof *attr);
}

static int ask_kernel(enum bpf_cmd command, union bpf_attr *attr) {
    return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

int bpf_map_open(enum bpf_map_type type, uint32_t key_size, uint32_t entries) {
    union bpf_attr attr;
    cleared(&attr)->map_type = type;
    attr.key_size = key_size;
    attr.value_size = sizeof(uint64_t);
    attr.max_entries = entries;
    return ask_kernel(BPF_MAP_CREATE, &attr);
}

int bpf_program_open(enum bpf_prog_type type, const char *name, const bpf_code *code) {
    union bpf_attr attr;
    cleared(&attr)->prog_type = type;
    attr.insns = (uintptr_t)code->items;
    attr.insn_cnt = (uint32_t)code->len;
    attr.license = (uintptr_t) "";
    snprintf(attr.prog_name, sizeof attr.prog_name, "%s", name);
    return ask_kernel(BPF_PROG_LOAD, &attr);
}

int bpf_tracepoint_open(const char *tracepoint, int program) {
    union bpf_attr attr;
    cleared(&attr)->raw_tracepoint.name = (uintptr_t)tracepoint;
    attr.raw_tracepoint.prog_fd = (uint32_t)program;
    return ask_kernel(BPF_RAW_TRACEPOINT_OPEN, &attr);
}

bool bpf_program_place(int program, uint64_t *address, uint32_t *size) {
    *address = *size = 0;
    struct bpf_prog_info info;
    memset(&info, 0, sizeof info);
    info.nr_jited_ksyms = info.nr_jited_func_lens = 1;
    info.jited_ksyms = (uintptr_t)address;
    info.jited_func_lens = (uintptr_t)size;
    union bpf_attr attr;
    cleared(&attr)->info.bpf_fd = (uint32_t)program;
    attr.info.info_len = sizeof info;
    attr.info.info = (uintptr_t)&info;
    return ask_kernel(BPF_OBJ_GET_INFO_BY_FD, &attr) == 0 && *address && *size;
}

int bpf_map_do(enum bpf_cmd command, int map, const void *key, void *value) {
    union bpf_attr attr;
    cleared(&attr)->map_fd = (uint32_t)map;
    attr.key = (uintptr_t)key;
    attr.value = (uintptr_t)value;
    return ask_kernel(command, &attr) == 0 ? 0 : errno;
}
