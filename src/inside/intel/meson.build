# It names no C library, so that it loads into a program with any: LLVM's OpenMP runtime complains on
# standard error if it does not.
markers_library = shared_module(
  'scorch-markers',
  files('itt.c', 'jit.c', 'send.c'),
  include_directories: ['../..', '../../../include'],
  c_args: ['-fno-sanitize=all', '-fno-stack-protector', '-U_FORTIFY_SOURCE'],
  link_args: ['-fno-sanitize=all', '-nostdlib', '-Wl,-Bsymbolic', '-Wl,-z,nodelete', '-lgcc'],
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'b_coverage=false', 'optimization=2'],
)

markers_preload = custom_target(
  'markers-library',
  input: markers_library,
  output: 'markers.stamp',
  command: [
    'sh',
    '-c',
    'install -D -m 644 -t "$1" "$0" && touch "$2"',
    '@INPUT@',
    meson.project_build_root() / 'preload',
    '@OUTPUT@',
  ],
  build_by_default: true,
)
