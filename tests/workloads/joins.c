/* Instructions that can be reached in known ways, each at a label. It is never run. */
#define AT(label) __asm__ volatile(".globl " #label "\n" #label ": cltq" : : : "rax", "memory")

volatile int sink;

__attribute__((noipa)) void callee(void) {
    sink = 0;
}

void paths(int choice) {
    sink = 1; /* before straight */
    AT(straight);
    callee();
    AT(returned); /* returned */
    switch (choice) {
    case 0:
        sink = 2;
        __attribute__((fallthrough));
    case 1:
        AT(fallen_into); /* fallen_into */
        sink = 3;        /* before in_case */
        AT(in_case);
        break;
    case 2:
        sink += 4;
        break;
    case 3:
        sink *= 5;
        break;
    case 4:
        sink -= 6;
        break;
    case 5:
        sink ^= 7;
        break;
    }
}

void repeats(void) {
    sink = 8;
    do {
        AT(loop_head); /* loop_head */
    } while (sink);
}

int main(void) {
    return 0;
}
