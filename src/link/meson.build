sources = files(
  'link.c',
  'message.c',
  'packet.c',
  'stream.c',
)
