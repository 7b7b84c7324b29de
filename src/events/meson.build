sources = files(
  'catalog.c',
  'check.c',
  'counter_period.c',
  'generic.c',
  'names.c',
  'perf_event.c',
  'pmu.c',
  'ratios.c',
  'refusal.c',
  'terms.c',
  'topdown.c',
)
libraries = [cc.find_library('m')]
