sources = files(run_command('sh', '-c', 'cd "$0"; ls *.c', meson.current_source_dir(), check: false).stdout().split())
libraries = [
  dependency('libelf'),
  dependency('libdw'),
  dependency('threads'),
  dependency('capstone', include_type: 'system'),
  cc.find_library('iberty'),
  dependency('libmd'),
  cc.find_library('Zydis'),
]
