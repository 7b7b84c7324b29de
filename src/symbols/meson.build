sources = files(run_command('sh', '-c', 'cd "$0"; ls *.c', meson.current_source_dir(), check: false).stdout().split())
libraries = [
  dependency('libelf'),
  dependency('libdw').partial_dependency(compile_args: true), # for the constants in dwarf.h
  dependency('libdebuginfod').partial_dependency(compile_args: true), # loaded when needed
  dependency('libdeflate'),
  dependency('liblzma'),
  dependency('zlib'),
  dependency('dl'),
  dependency('threads'),
  dependency('capstone', include_type: 'system'),
  cc.find_library('iberty'),
  dependency('libmd'),
  cc.find_library('Zydis'),
]
