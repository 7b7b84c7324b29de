sources = files(
  'counters.c',
  'run.c',
  'tally.c',
)
