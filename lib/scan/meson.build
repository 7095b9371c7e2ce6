lib_sources += files(
  'built_columns.cc',
  'expr_steps.cc',
  'join_step.cc',
  'key_bounds.cc',
  'lazy_batch.cc',
  'packed_columns.cc',
  'parquet_source.cc',
  'partition_step.cc',
  'scan.cc',
  'table_join.cc',
  'table_source.cc',
  'top_k.cc',
)
