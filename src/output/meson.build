sources = files(
  'annotate/arrows.c',
  'annotate/assembly.c',
  'annotate/json.c',
  'annotate/listing.c',
  'annotate/source.c',
  'data/csv.c',
  'data/json.c',
  'export/callgrind.c',
  'export/events.c',
  'export/export.c',
  'export/facts.c',
  'export/firefox.c',
  'export/firefox_tables.c',
  'export/folded.c',
  'export/gzip.c',
  'export/pprof.c',
  'export/speedscope.c',
  'export/svg.c',
  'export/walk.c',
  'page/document.c',
  'page/excerpt_read.c',
  'page/excerpt_write.c',
  'page/export.c',
  'page/listings.c',
  'page/page.c',
  'stream.c',
  'table.c',
  'text/aligned.c',
  'text/shorten.c',
  'text/terminal.c',
  'text/tree_drawing.c',
  'views/diff.c',
  'views/diff_markdown.c',
  'views/diff_words.c',
  'views/flat.c',
  'views/heap.c',
  'views/info.c',
  'views/memory.c',
  'views/ranks.c',
  'views/regions.c',
  'views/report.c',
  'views/run_facts.c',
  'views/sharing.c',
  'views/summary.c',
  'views/summary_code.c',
  'views/threads.c',
  'views/timeline.c',
  'views/tree.c',
  'views/uarch.c',
  'views/critical_path.c',
  'views/largest_rows.c',
  'views/locks.c',
  'views/longest.c',
  'views/loops.c',
  'views/wait_parts.c',
  'views/waits.c',
)
libraries += dependency('zlib')

svg_script = configuration_data()
svg_script.set_quoted(
  'SVG_SCRIPT',
  import('fs').read('export/svg_script.js').replace('\\', '\\\\').replace('\n', '\\n'),
)
configure_file(output: 'svg_script.h', configuration: svg_script)

bundle_web = [find_program('../../tools/bundle-web'), find_program('esbuild')]
sources += custom_target(
  input: '../../web/shell/main.ts',
  output: ['viewer_script.inc', 'viewer_style.inc'],
  depfile: 'viewer.d',
  command: [bundle_web, '@INPUT@', '@OUTPUT@', '@DEPFILE@'],
)
sources += custom_target(
  output: 'engine.inc',
  build_always_stale: true, # it finds out for itself, and leaves an unchanged output alone
  command: [
    find_program('../../tools/build-engine'),
    find_program('clang'),
    get_option('engine_folder') != '' ? get_option('engine_folder') : '@PRIVATE_DIR@',
    '@OUTPUT@',
  ],
)
libraries += declare_dependency(include_directories: '.')
