sources = files(
  'python/build.c',
  'python/code.c',
  'python/frames.c',
  'python/join.c',
  'python/layout.c',
  'python/objects.c',
  'python/python.c',
  'python/remote.c',
  'python/snapshot.c',
  'python/threads.c',
  'python/trampolines.c',
  'runtimes.c',
)
