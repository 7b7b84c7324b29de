sources = files(
  'activity.c',
  'empty_selection.c',
  'flat.c',
  'fold.c',
  'frames.c',
  'functions.c',
  'grouping.c',
  'lazy_tree.c',
  'machinery.c',
  'modules.c',
  'own_code.c',
  'profile.c',
  'selection.c',
  'sums.c',
  'teams.c',
  'tree.c',
)
libraries = [cc.find_library('m')]
