sources = files(
  'checks.c',
  'checks_abilities.c',
  'checks_setup.c',
  'known_answers.c',
  'self_test.c',
  'trial.c',
)
# The self-test walks these stacks, and the collectors are otherwise built without the tables.
workloads = static_library(
  'workloads',
  'workloads.c',
  c_args: '-funwind-tables',
  dependencies: below,
)
libraries = [declare_dependency(link_with: workloads)]
