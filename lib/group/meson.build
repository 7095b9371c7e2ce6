lib_sources += files(
  'aggregator.cc',
  'chosen_value.cc',
  'distinct_count.cc',
  'group_table.cc',
  'grouping.cc',
  'groups.cc',
  'key_splitter.cc',
  'plan.cc',
  'row_copier.cc',
)
