sources = files(
  'collectors.c',
  'fetch.c',
  'greeting.c',
  'news.c',
  'remote.c',
  'ssh.c',
)
sources += custom_target(
  input: 'bootstrap.sh',
  output: 'bootstrap.inc',
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
  capture: true,
)

# Relative, so that an installed tree can be moved.
from_program = run_command(
  ['realpath', '-ms', '--relative-to', get_option('prefix') / get_option('bindir')],
  collector_folder,
  check: true,
).stdout().strip()
libraries = [
  dependency('libmd'),
  declare_dependency(
    compile_args: '-DCOLLECTORS_FROM_PROGRAM="@0@"'.format(from_program),
    include_directories: '.',
  ),
]
