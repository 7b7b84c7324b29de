# Each layer may include only those before it. Its meson.build sets `sources` and `libraries`.
layers = [
  'base',
  'arch',
  'image',
  'unwind',
  'recording',
  'track',
  'link',
  'collect',
  'symbols',
  'profile',
  'analysis',
  'output',
  'remote',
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
    'preload',
  ],
)

below = declare_dependency(include_directories: '.')
foreach layer : layers
  libraries = []
  subdir(layer)
  if sources.length() > 0
    archive = static_library(layer, sources, dependencies: [below, libraries])
    below = declare_dependency(link_with: archive, dependencies: [below, libraries])
  endif
  if layer == 'collect'
    collector_layers = below
    if get_option('collector_only')
      break
    endif
  endif
endforeach
scorch_layers = below

subdir('cli')
cli_sources = sources

# The collector has its own `main` and commands, and shares the rest with `scorch`.
list = ['sh', '-c', 'cd "$0"; ls $1', meson.current_source_dir()]
collector_sources = files(run_command(list, 'cli/collector/*.c', check: false).stdout().split())
if collector_sources.length() > 0
  collector_sources += files('cli/console.c', 'cli/help.c', 'cli/options.c', 'cli/program.c')
  collector_sources += files('cli/event_options.c', 'cli/events.c', 'cli/output_file.c')
  collector_sources += files('cli/stat.c', 'cli/stat_output.c', 'cli/stat_text.c', 'output/sheet.c')
  collector_sources += files(
    run_command(list, 'cli/record_*.c cli/target_options.c cli/session_*.c cli/doctor_*.c', check: false).stdout().split(),
  )
endif
