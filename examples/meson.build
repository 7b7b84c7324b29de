# Built as programs usually are: optimised, and without frame pointers.
executable('word-count', 'word_count.c')
