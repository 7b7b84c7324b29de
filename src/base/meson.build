sources = files(
  'arena.c',
  'buffer.c',
  'cache_folder.c',
  'cursor.c',
  'error.c',
  'file.c',
  'interner.c',
  'json.c',
  'map.c',
  'memory.c',
  'text.c',
  'vec.c',
)
