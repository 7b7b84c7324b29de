# Each layer may include only those before it. Its meson.build sets `sources` and `libraries`.
layers = [
  'base',
  'arch',
  'image',
  'unwind',
  'recording',
  'track',
  'collect',
  'symbols',
  'profile',
  'analysis',
  'output',
]

below = declare_dependency(include_directories: '.')
foreach layer : layers
  libraries = []
  subdir(layer)
  if sources.length() > 0
    archive = static_library(layer, sources, dependencies: [below, libraries])
    below = declare_dependency(link_with: archive, dependencies: [below, libraries])
  endif
endforeach
scorch_layers = below

subdir('cli')
cli_sources = sources
