test_suites += {
  'sdk': files('../join/join_rig.cc', 'aggregate_function_test.cc', 'declare_test.cc', 'example_test.cc', 'rows_test.cc', 'storage_test.cc', '../../plugins/example/caseless.cc'),
}
