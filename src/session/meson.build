sources = files(
  'courier.c',
  'daemon.c',
  'folder.c',
  'join.c',
  'link.c',
  'outbox.c',
  'parts.c',
  'session.c',
  'start.c',
  'stretches.c',
)
