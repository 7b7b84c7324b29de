module physics
contains
  subroutine advance(x)
    real, volatile :: x
    x = x * 1.5 + 2
  end subroutine
end module

subroutine legacy(x)
  real :: x
  x = x * 2.5 + 3
end subroutine

program simulate
  use physics
  real, volatile :: x = 1
  call advance(x)
  call legacy(x)
end program
