project(
  'scorch',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

collector_folder = get_option('prefix') / get_option('libexecdir') / 'scorch'

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DSCORCH_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wno-format-nonliteral',
    '-Wno-missing-field-initializers',
    '-Wno-unused-parameter',
  ),
  language: 'c',
)

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

subdir('src')

executable('scorch-collect', collector_sources, layer_check, dependencies: collector_layers)
if get_option('collector_only')
  subdir_done()
endif

scorch = executable(
  'scorch',
  cli_sources,
  compat_sources,
  layer_check,
  dependencies: scorch_layers,
  install: true,
)
link_front_ends = [find_program('tools/link-front-ends'), front_end_table]
custom_target(
  'front-ends',
  output: 'compat.stamp',
  command: [link_front_ends, scorch, meson.project_build_root() / 'compat', '@OUTPUT@'],
  build_by_default: true,
)
meson.add_install_script(
  link_front_ends,
  get_option('prefix') / get_option('bindir') / 'scorch',
  collector_folder / 'compat',
)
family = host_machine.cpu_family()
meson.add_install_script(
  'tools/install-collectors',
  collector_folder,
  family == 'arm' ? 'armv7' : family,
)
if not get_option('fuzz')
  subdir('src/inside')
  subdir('src/inside/intel')
endif
install_headers('include/scorch.h')
subdir('desktop')
subdir('packaging')
subdir('examples')
subdir('tests')
