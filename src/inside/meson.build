# It runs inside the profiled program, so it is always optimised and never instrumented.
heap_library = shared_library(
  'scorch-heap',
  files('allocator.c', 'channel.c', 'exec.c', 'lifecycle.c', 'malloc.c', 'mmap.c', 'operators.c'),
  files('python.c', 'report.c', 'rules.c', 'sampling.c', 'thread_stack.c', 'walk.c'),
  files('../arch/arch.c', '../base/cursor.c', '../base/memory.c', '../base/vec.c'),
  files('../base/map.c', '../runtimes/python/frames.c', '../runtimes/python/layout.c'),
  files('../runtimes/python/objects.c'),
  files('../image/fde.c', '../image/segments.c', '../unwind/cfi.c'),
  include_directories: '..',
  c_args: [
    '-DPYTHON_IS_IN_THIS_PROCESS',
    '-fno-sanitize=all',
    '-fasynchronous-unwind-tables',
    '-ffunction-sections',
    '-ftls-model=initial-exec',
    '-foptimize-sibling-calls',
    '-Wno-vla',
  ],
  link_args: ['-fno-sanitize=all', '-Wl,--gc-sections', '-Wl,-z,now'],
  dependencies: [dependency('dl'), dependency('threads')],
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'b_coverage=false', 'optimization=2'],
)

lay_out = find_program('../../tools/lay-out-preload')
heap_preload = custom_target(
  'preload',
  input: heap_library,
  output: 'preload.stamp',
  command: [lay_out, '@INPUT@', meson.project_build_root() / 'preload', '@OUTPUT@', cc.cmd_array()],
  build_by_default: true,
)
