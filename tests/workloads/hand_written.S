/* Frames as the assembly of numerical, media and cryptographic libraries builds them, for x86-64.
 * Each function takes a count of rounds. hand_written.c calls them. */
.macro FUNCTION name
    .p2align 4
    .globl \name
    .type \name, @function
\name:
.endm
.macro END name
    .size \name, . - \name
.endm
.macro SPIN
9:  imul %rax, %rax
    dec %rdi
    jnz 9b
.endm
/* CFA = *(rsp + offset) + above */
.macro CFA_FROM_SLOT offset, above
    .cfi_escape 0x0f, 5, 0x77, \offset & 0x7f, 0x06, 0x23, \above
.endm
    .text

/* No tables; the stack pointer waits in a register. */
FUNCTION sp_in_register
    push %rbx
    push %rbp
    mov %rsp, %rbx
    sub $0x300, %rsp
    and $-256, %rsp
    xor %ebp, %ebp
    SPIN
    mov %rbx, %rsp
    pop %rbp
    pop %rbx
    ret
END sp_in_register

/* No tables; the one way out of a loop is followed by many branches that stay in it. */
FUNCTION many_branches
    push %rbx
1:  dec %rdi
    jz 2f
    .rept 200
    js 1b
    .endr
    jmp 1b
2:  pop %rbx
    ret
END many_branches

/* No tables; the way out lies behind a switch. */
FUNCTION behind_switch
    push %rbx
    SPIN
    lea 1f(%rip), %rax
    jmp *%rax
1:  pop %rbx
    ret
END behind_switch

FUNCTION packed_callee
    SPIN
    ret
END packed_callee

/* No tables, and no way out that can be followed. It is not aligned, but the middle of its prologue
 * is, after what looks like padding. */
    .p2align 4
    .fill 9, 1, 0xc3
    .globl packed_caller
    .type packed_caller, @function
packed_caller:
    push %rbx
    push %rbp
    mov $0x90909090, %eax
    push %rax
    call packed_callee
    lea 1f(%rip), %rax
    jmp *%rax
    ud2
1:  add $24, %rsp
    ret
END packed_caller

/* No tables; it waits in the frame. */
FUNCTION sp_in_frame
    push %rbp
    mov %rsp, %rax
    and $-64, %rsp
    sub $0x80, %rsp
    mov %rax, 0x78(%rsp)
    xor %ebp, %ebp
    SPIN
    mov 0x78(%rsp), %rsp
    pop %rbp
    ret
END sp_in_frame

/* No tables; it is popped, as in libjpeg-turbo. */
FUNCTION sp_popped
    push %rbp
    mov %rsp, %rax
    sub $4, %rsp
    and $-32, %rsp
    mov %rax, (%rsp)
    mov %rsp, %rbp
    lea -0x40(%rbp), %rsp
    SPIN
    mov %rbp, %rsp
    pop %rsp
    pop %rbp
    ret
END sp_popped

/* No tables; the frame holds its own size, as in libsodium. */
FUNCTION size_in_frame
    mov %rsp, %r11
    and $31, %r11
    add $0x60, %r11
    sub %r11, %rsp
    mov %r11, 0x20(%rsp)
    mov %rbp, 0x28(%rsp)
    xor %ebp, %ebp
    SPIN
    mov 0x20(%rsp), %r11
    mov 0x28(%rsp), %rbp
    add %r11, %rsp
    ret
END size_in_frame

/* No tables; 80 KB lie between the loop and the return. */
FUNCTION distant_return
    sub $0x28, %rsp
    SPIN
    test %rsp, %rsp
    jmp 1f
1:  .rept 8000
    movabs $1, %rax
    .endr
    add $0x28, %rsp
    ret
END distant_return

/* No tables and no frame, although it calls. */
FUNCTION frameless_caller
    mov %rdi, %rsi
    call subroutine
    mov %rsi, %rdi
    call subroutine
    ret
END frameless_caller

FUNCTION subroutine
    SPIN
    ret
END subroutine

/* The tables read the old stack pointer from below the new one, which moves. */
FUNCTION red_zone_moving
    .cfi_startproc
    mov %rsp, %rax
    .cfi_def_cfa_register %rax
    sub $0x200, %rsp
    and $-256, %rsp
    mov %rax, 0x20(%rsp)
    mov %rax, -8(%rsp)
    CFA_FROM_SLOT -8, 8
    mov %rdi, %rsi
    mov $3, %ecx
1:  mov -8(%rsp), %rax
    mov %rax, -0x108(%rsp)
    sub $0x100, %rsp
    mov %rsi, %rdi
    SPIN
    dec %ecx
    jnz 1b
    mov 0x320(%rsp), %rax
    .cfi_def_cfa %rax, 8
    mov %rax, %rsp
    .cfi_def_cfa_register %rsp
    ret
    .cfi_endproc
END red_zone_moving

/* Likewise, and the word below the stack pointer is the only one that tells. */
FUNCTION red_zone_alone
    .cfi_startproc
    mov %rsp, %rax
    .cfi_def_cfa_register %rax
    sub $0x400, %rsp
    and $-64, %rsp
    mov %rax, -8(%rsp)
    CFA_FROM_SLOT -8, 8
    SPIN
    mov -8(%rsp), %rsp
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
END red_zone_alone

/* The tables leave out the return address of a helper, and so find the word above it. */
.macro SHARED_TABLES name, load
FUNCTION \name
    .cfi_startproc
    \load
    push %rax
    .cfi_adjust_cfa_offset 8
    call 1f
    pop %rax
    .cfi_remember_state
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_restore_state
1:  SPIN
    ret
    .cfi_endproc
END \name
.endm
SHARED_TABLES tables_find_zero, "xor %eax, %eax"
SHARED_TABLES tables_find_function, "lea red_zone_alone(%rip), %rax"

/* The tables leave out a push of 0, and the instructions do not tell the way out. */
FUNCTION no_way_out
    .cfi_startproc
    pop %rdx
    push $0
    lea 1f(%rip), %rcx
    jmp *%rcx
1:  SPIN
    mov %rdx, %rcx
    add $8, %rsp
    jmp *%rcx
    .cfi_endproc
END no_way_out

    .section .note.GNU-stack, "", @progbits
