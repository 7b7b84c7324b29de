# Each layer may include only those before it. Its meson.build sets `sources` and `libraries`.
layers = [
  'base',
  'arch',
  'image',
  'unwind',
  'recording',
  'track',
  'link',
  'machine',
  'runtimes',
  'events',
  'collect',
  'probes',
  'count',
  'session',
  'doctor',
  'symbols',
  'import',
  'profile',
  'analysis',
  'output',
  'engine',
  'top',
  'remote',
  'server',
]

layer_check = custom_target(
  'layers',
  output: 'layers_checked.h',
  depfile: 'layers_checked.d',
  command: [
    find_program('../tools/check-layers'),
    meson.current_source_dir(),
    '@OUTPUT@',
    '@DEPFILE@',
    layers,
    'cli',
    'compat',
    'inside',
  ],
)

below = declare_dependency(include_directories: ['.', '../include'])
foreach layer : layers
  libraries = []
  subdir(layer)
  archive = static_library(layer, sources, dependencies: [below, libraries])
  below = declare_dependency(link_with: archive, dependencies: [below, libraries])
  if layer == 'doctor'
    collector_layers = below
    if get_option('collector_only')
      break
    endif
  endif
endforeach
scorch_layers = below

subdir('cli')
subdir('compat')
