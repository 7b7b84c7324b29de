/* C functions whose names follow the schemes of Ada, OCaml, Haskell and Pascal. */
#define FUNCTION(name, number)                                                                     \
    int name(void) {                                                                               \
        return number;                                                                             \
    }

FUNCTION(look__alike, 1)
FUNCTION(_ada_alike, 2)
FUNCTION(camlLook__alike_12, 3)
FUNCTION(Look_alike_info, 4)
FUNCTION(LOOK_$$_ALIKE, 5)

int main(void) {
    return 0;
}
