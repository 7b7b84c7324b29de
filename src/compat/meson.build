# Reading the table here makes a change to it set the build up again.
front_end_names = []
foreach line : import('fs').read('front_ends.c').split('\n')
  if line.startswith('    {"')
    front_end_names += line.split('"')[1]
  endif
endforeach

compat_sources = files(
  'front_ends.c',
  'oprofile/catalog.c',
  'oprofile/code_store.c',
  'oprofile/columns.c',
  'oprofile/daemon.c',
  'oprofile/event_list.c',
  'oprofile/event_plan.c',
  'oprofile/event_spec.c',
  'oprofile/event_table.c',
  'oprofile/gmon.c',
  'oprofile/lists.c',
  'oprofile/naming.c',
  'oprofile/ocount.c',
  'oprofile/op_sums.c',
  'oprofile/opannotate.c',
  'oprofile/opannotate_assembly.c',
  'oprofile/opannotate_source.c',
  'oprofile/oparchive.c',
  'oprofile/opcontrol.c',
  'oprofile/opcontrol_settings.c',
  'oprofile/operf.c',
  'oprofile/opgprof.c',
  'oprofile/ophelp.c',
  'oprofile/opreport.c',
  'oprofile/opreport_text.c',
  'oprofile/opreport_xml.c',
  'oprofile/printing.c',
  'oprofile/profile_spec.c',
  'oprofile/reader_options.c',
  'oprofile/sample_set.c',
  'oprofile/session_dir.c',
  'oprofile/sessions.c',
  'oprofile/setup.c',
  'oprofile/sources.c',
  'oprofile/spelling.c',
  'oprofile/tool.c',
  'oprofile/warnings.c',
  'vtune/collect.c',
  'vtune/grid.c',
  'vtune/main.c',
  'vtune/metrics.c',
  'vtune/options.c',
  'vtune/report.c',
  'vtune/result.c',
  'vtune/summary.c',
  'vtune/tables.c',
)

# What the fuzz target needs beyond the layers.
oprofile_parser_sources = files(
  '../cli/frame/options.c',
  '../cli/frame/output_file.c',
  '../cli/frame/perf_habits.c',
  'oprofile/event_spec.c',
  'oprofile/lists.c',
  'oprofile/profile_spec.c',
  'oprofile/setup.c',
)
