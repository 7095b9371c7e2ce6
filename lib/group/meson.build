lib_sources += files(
  'aggregator.cc',
  'chosen_value.cc',
  'distinct_count.cc',
  'group_table.cc',
  'grouping.cc',
  'groups.cc',
  'plan.cc',
  'row_copier.cc',
)
