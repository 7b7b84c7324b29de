sources = files(
  'runtimes.c',
)
