# Each is unit/NAME_test.c, a cmocka program.
unit_tests = [
  'bare_name',
  'caveats',
  'cgroup',
  'command_line',
  'containers',
  'cursor',
  'demangle',
  'dict',
  'diff_noise',
  'diff_repeats',
  'disassemble',
  'event_names',
  'file',
  'go_table',
  'hotspot',
  'image',
  'known_answers',
  'live_names',
  'map',
  'range_map',
  'heap_blocks',
  'memory_hardware',
  'output',
  'pace',
  'pe',
  'periods',
  'perf_event',
  'profile',
  'record_types',
  'recording',
  'resolve',
  'rings',
  'source_text',
  'spin_loop',
  'text',
  'topdown',
  'uarch_view',
  'unwind_rows',
  'unwind',
  'usage',
  'x86_access',
  'x86_emulate',
]

# Each is fuzz/NAME_fuzz.c, a libFuzzer target.
fuzz_targets = [
  'accesses',
  'cgroup',
  'command_line',
  'embedded',
  'event_names',
  'folded',
  'go_table',
  'gunzip',
  'heap_channel',
  'hotspot',
  'image',
  'keys',
  'live_names',
  'loops',
  'pe',
  'perf_data',
  'mangled',
  'markers_channel',
  'oprofile',
  'perf_record',
  'perf_script',
  'pprof',
  'python',
  'recording',
  'remote',
  'server',
  'shorten',
  'spin_loop',
  'symbols',
  'thread_files',
  'unwind',
  'v8',
  'views',
  'x86_emulate',
]

recordings = meson.current_source_dir() / 'recordings'
cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  foreach name : unit_tests
    program = executable(
      name + '_test',
      'unit' / name + '_test.c',
      c_args: ['-Wno-conversion', '-Wno-sign-conversion', '-DRECORDINGS="@0@"'.format(recordings)],
      dependencies: [scorch_layers, cmocka, dependency('libdw')],
    )
    test(name + '_test', program, timeout: 120)
  endforeach
endif

if get_option('fuzz')
  foreach name : fuzz_targets
    executable(
      name + '_fuzz',
      'fuzz' / name + '_fuzz.c',
      name == 'oprofile' ? oprofile_parser_sources : [],
      link_args: '-fsanitize=fuzzer',
      dependencies: scorch_layers,
    )
  endforeach
endif

executable('names_helper', 'helpers/names_helper.c', dependencies: scorch_layers)
executable('disassemble_helper', 'helpers/disassemble_helper.c', dependencies: scorch_layers)
executable('stepper', 'stepper/stepper.c', 'stepper/tracee.c', dependencies: scorch_layers)
executable('data_source_helper', 'helpers/data_source_helper.c', dependencies: scorch_layers)
executable('generate_recording', 'helpers/generate_recording.c', dependencies: scorch_layers)
executable('hardware_recording', 'helpers/hardware_recording.c', dependencies: scorch_layers)
executable('replay_rings', 'helpers/replay_rings.c', dependencies: scorch_layers)
executable('replay_perf_data', 'helpers/replay_perf_data.c', dependencies: scorch_layers)
