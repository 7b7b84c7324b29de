sources = files(
  'cgroup.c',
  'job.c',
  'sysctl.c',
  'system.c',
)
