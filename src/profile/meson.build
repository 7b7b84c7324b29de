sources = files(
  'empty_selection.c',
  'flat.c',
  'frames.c',
  'functions.c',
  'grouping.c',
  'lazy_tree.c',
  'modules.c',
  'profile.c',
  'selection.c',
  'sums.c',
  'tree.c',
)
libraries = [cc.find_library('m')]
