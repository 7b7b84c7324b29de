sources = files(
  'link.c',
  'message.c',
  'stream.c',
)
