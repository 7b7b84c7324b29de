# unit/NAME_test.c is a cmocka program, and fuzz/NAME_fuzz.c a libFuzzer target.
list = ['sh', '-c', 'cd "$0"; ls $1', meson.current_source_dir()]
fs = import('fs')

cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  foreach source : run_command(list, 'unit/*_test.c', check: false).stdout().split()
    program = executable(
      fs.stem(source),
      source,
      c_args: ['-Wno-conversion', '-Wno-sign-conversion'],
      dependencies: [scorch_layers, cmocka, dependency('libdw')],
    )
    test(fs.stem(source), program, timeout: 120)
  endforeach
endif

if get_option('fuzz')
  foreach source : run_command(list, 'fuzz/*_fuzz.c', check: false).stdout().split()
    executable(fs.stem(source), source, link_args: '-fsanitize=fuzzer', dependencies: scorch_layers)
  endforeach
endif

executable('names_helper', 'helpers/names_helper.c', dependencies: scorch_layers)
executable('disassemble_helper', 'helpers/disassemble_helper.c', dependencies: scorch_layers)
executable('stepper', 'stepper/stepper.c', 'stepper/tracee.c', dependencies: scorch_layers)
executable('data_source_helper', 'helpers/data_source_helper.c', dependencies: scorch_layers)
