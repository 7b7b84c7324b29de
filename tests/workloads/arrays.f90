! Arrays of each kind of storage. Each is walked by one call of `walk`, and no two are of one size.
module grid
  implicit none
  type fluid
    integer :: steps
    real(8), allocatable :: speed(:), heat(:)
  end type
  real(8) :: fixed(100000)
  real(8), allocatable :: east(:), west(:, :)
  type(fluid) :: air
  real(8), volatile :: total = 0
contains
  subroutine walk(array, n)
    integer, value :: n
    real(8), volatile :: array(n)
    real(8) :: start, now
    integer :: i
    call cpu_time(start)
    now = start
    do while (now - start < 0.04)
      do i = 1, n
        array(i) = array(i) + 1
      end do
      call cpu_time(now)
    end do
    total = total + array(n)
  end subroutine

  subroutine use_locals(n)
    integer, value :: n
    real(8), allocatable :: near(:), far(:)
    allocate (near(n), far(n + 10000))
    near = 0
    far = 0
    call walk(near, size(near))
    call walk(far, size(far))
    call show(far)
  end subroutine

  subroutine show(array)
    real(8), allocatable :: array(:)
    print *, array(1) > 0
  end subroutine
end module

program arrays
  use grid
  implicit none
  real(8) :: first(160000), unused(1000), last(170000)
  common /pool/ first, unused, last
  allocate (east(110000), west(400, 300), air%heat(130000))
  east = 0
  west = 0
  air%heat = 0
  call walk(fixed, size(fixed))
  call walk(east, size(east))
  call walk(west, size(west))
  call walk(air%heat, size(air%heat))
  call use_locals(140000)
  call walk(first, size(first))
  call walk(last, size(last))
end program
