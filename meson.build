project(
  'scorch',
  'c',
  version: '0.2.0',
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

collector = executable(
  'scorch-collect',
  collector_sources,
  layer_check,
  dependencies: collector_layers,
)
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
front_ends = custom_target(
  'front-ends',
  output: 'compat.stamp',
  command: [
    find_program('tools/link-front-ends'),
    meson.project_build_root() / 'compat',
    '@OUTPUT@',
    front_end_names,
  ],
  build_by_default: true,
)
if not get_option('fuzz')
  subdir('src/inside')
  subdir('src/inside/intel')
  subdir('packaging')
endif
install_headers('include/scorch.h')
subdir('desktop')
subdir('examples')
subdir('tests')
