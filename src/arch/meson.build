sources = files(
  'arch.c',
)
