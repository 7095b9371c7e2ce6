test_suites += {'group': files('aggregates_test.cc', 'keys_test.cc')}
