test_suites += {'group': files('aggregates_test.cc')}
