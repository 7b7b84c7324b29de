# What is installed beside the program. None of it is copied by a script, since `ninja uninstall`
# would not know of it.
data = get_option('datadir')
install_data(
  'completions/scorch.bash',
  rename: 'scorch',
  install_dir: data / 'bash-completion/completions',
)
install_data('completions/_scorch', install_dir: data / 'zsh/site-functions')
install_data('completions/scorch.fish', install_dir: data / 'fish/vendor_completions.d')
program = get_option('prefix') / get_option('bindir') / 'scorch'
configure_file(
  input: 'scorch.service.in',
  output: 'scorch.service',
  configuration: {'program': program.contains(' ') ? '"@0@"'.format(program) : program},
  install_dir: 'lib/systemd/system',
)
install_data('../README.md', '../CHANGELOG.md', install_dir: data / 'doc/scorch')
install_subdir('../docs', install_dir: data / 'doc/scorch')

compat_folder = collector_folder / 'compat'
way_to_program = run_command(
  ['realpath', '-ms', '--relative-to', compat_folder, program],
  check: true,
).stdout().strip()
foreach name : front_end_names
  install_symlink(name, install_dir: compat_folder, pointing_to: way_to_program)
endforeach

# Meson cannot know when the static collectors are built, so this is always gathered afresh.
family = host_machine.cpu_family()
custom_target(
  'helpers',
  output: 'scorch',
  command: [
    find_program('../tools/gather-helpers'),
    meson.project_build_root(),
    family == 'arm' ? 'armv7' : family,
    '@OUTPUT@',
  ],
  depends: [collector, heap_preload, markers_preload],
  build_always_stale: true,
  install: true,
  install_dir: get_option('libexecdir'),
)

if meson.can_run_host_binaries()
  custom_target(
    'manual',
    output: 'man1',
    command: [
      find_program('../tools/write-manual'),
      scorch,
      meson.project_build_root() / 'compat',
      '@OUTPUT@',
    ],
    depends: front_ends,
    install: true,
    install_dir: get_option('mandir'),
  )
endif
