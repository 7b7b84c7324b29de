# What is installed beside the programs: manual pages, completions, the service and the docs.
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
install_data('../README.md', install_dir: data / 'doc/scorch')
install_subdir('../docs', install_dir: data / 'doc/scorch')

if meson.can_run_host_binaries()
  meson.add_install_script(
    '../tools/write-manual',
    scorch.full_path(),
    meson.project_build_root() / 'compat',
    get_option('prefix') / get_option('mandir') / 'man1',
  )
endif
