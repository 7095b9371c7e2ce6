test_suites += {
  'group': files(
    'aggregates_test.cc',
    'aggregator_test.cc',
    'api_rig.cc',
    'group_by_test.cc',
    'group_table_test.cc',
    'keys_test.cc',
  ),
}
