sources = files(
  'fde.c',
  'go_table.c',
  'identity.c',
  'image.c',
  'pe.c',
  'segments.c',
  'symbols.c',
)
