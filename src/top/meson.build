sources = files(
  'actions.c',
  'browse.c',
  'feed.c',
  'frame.c',
  'keys.c',
  'screen.c',
  'slice.c',
  'table.c',
  'window.c',
)
