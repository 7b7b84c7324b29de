sources = files(
  'daemon.c',
  'folder.c',
  'join.c',
  'link.c',
  'parts.c',
  'session.c',
  'start.c',
)
