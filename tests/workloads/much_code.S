/* 4 MB of code that never runs. */
    .text
    .fill 1048576, 4, 0x01020304
    .section .note.GNU-stack, "", %progbits
