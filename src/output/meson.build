sources = files(
  'annotate_arrows.c',
  'annotate_assembly.c',
  'annotate_folding.c',
  'annotate_json.c',
  'annotate_listing.c',
  'annotate_source.c',
  'annotate_text.c',
  'diff_data.c',
  'diff_text.c',
  'event_columns.c',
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
  'flat_view.c',
  'heap_view.c',
  'info.c',
  'json.c',
  'memory_rows.c',
  'memory_view.c',
  'page/document.c',
  'page/excerpt_read.c',
  'page/excerpt_write.c',
  'page/export.c',
  'page/listings.c',
  'page/page.c',
  'ranks_view.c',
  'report.c',
  'row_cells.c',
  'run_facts.c',
  'sharing_view.c',
  'sheet.c',
  'shorten.c',
  'summary_view.c',
  'table.c',
  'terminal.c',
  'tree_drawing.c',
  'tree_view.c',
  'uarch_view.c',
  'waits_data.c',
  'waits_view.c',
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
