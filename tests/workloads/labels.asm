; Functions as NASM and yasm leave them: no sizes, no unwind tables, and labels within them.
section .text
global blend:function
global sharpen:function

blend:
    test rdi, rdi
    jz .nothing
.rows:
    mov ecx, 1000
.columns:
    imul rax, rax
    dec ecx
    jnz .columns
    dec rdi
    jnz .rows
    ret
.nothing:
    xor eax, eax
    ret

align 16
sharpen:
    jmp test_first
plain_label:
    call helper
test_first:
    dec rdi
    jns plain_label
    ret

helper:
    imul rax, rax
    ret
end_of_code:

section .note.GNU-stack noalloc noexec nowrite progbits
