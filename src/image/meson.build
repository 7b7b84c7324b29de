sources = files(
  'fde.c',
  'identity.c',
  'image.c',
  'segments.c',
)
