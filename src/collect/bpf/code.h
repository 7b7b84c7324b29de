/* Assembles small BPF programs, and makes the system call for them and their maps. */
#pragma once

#include "base/vec.h"

#include <linux/bpf.h>
#include <stdbool.h>

enum bpf_register {
    RESULT = BPF_REG_0,
    ARGUMENT_1, /* a call overwrites the arguments */
    ARGUMENT_2,
    ARGUMENT_3,
    ARGUMENT_4,
    KEPT_1 = BPF_REG_6,
    KEPT_2,
    FRAME = BPF_REG_10,
};

typedef VEC(struct bpf_insn) bpf_code;

void bpf_set(bpf_code *code, enum bpf_register to, uint64_t number);
void bpf_copy(bpf_code *code, enum bpf_register to, enum bpf_register from);
void bpf_set_map(bpf_code *code, enum bpf_register to, int map);
/* To the address of that place in the frame. */
void bpf_set_address(bpf_code *code, enum bpf_register to, int16_t offset);
/* These move 8 bytes. */
void bpf_load(bpf_code *code, enum bpf_register to, enum bpf_register base, int16_t offset);
void bpf_store(bpf_code *code, enum bpf_register base, int16_t offset, enum bpf_register from);
void bpf_store_number(bpf_code *code, enum bpf_register base, int16_t offset, int32_t number);
/* `operation` is BPF_ADD, BPF_AND or the like. */
void bpf_compute(bpf_code *code, enum bpf_register to, unsigned operation, int32_t number);
void bpf_add(bpf_code *code, enum bpf_register to, enum bpf_register from);
void bpf_keep_low_half(bpf_code *code, enum bpf_register which);
void bpf_call(bpf_code *code, enum bpf_func_id helper);
void bpf_return(bpf_code *code, int32_t number);
/* The code up to bpf_end_if, which takes what this returns, runs only if the register is not 0. */
size_t bpf_if(bpf_code *code, enum bpf_register tested);
size_t bpf_if_zero(bpf_code *code, enum bpf_register tested);
size_t bpf_if_above(bpf_code *code, enum bpf_register one, enum bpf_register other);
/* Ends the branch, and begins the other. */
size_t bpf_else(bpf_code *code, size_t start);
void bpf_end_if(bpf_code *code, size_t start);

/* These three give a descriptor that closes on exec, or -1 with errno. Values have 8 bytes. */
int bpf_map_open(enum bpf_map_type type, uint32_t key_size, uint32_t entries);
/* The program states no licence, so it cannot call the helpers that need the GPL. */
int bpf_program_open(enum bpf_prog_type type, const char *name, const bpf_code *code);
/* The program runs at the tracepoint for as long as the descriptor is open. */
int bpf_tracepoint_open(const char *tracepoint, int program);

/* Where the kernel compiled the program to. False if it did not, or does not tell. */
bool bpf_program_place(int program, uint64_t *address, uint32_t *size);

/* BPF_MAP_LOOKUP_ELEM, BPF_MAP_UPDATE_ELEM or, with no value, BPF_MAP_DELETE_ELEM.
 * Returns 0 or errno. */
int bpf_map_do(enum bpf_cmd command, int map, const void *key, void *value);
