# Test code is most of the build, and none of the running time. A suite is one translation unit, so
# its files must not define the same name.
test_options = ['optimization=0', 'unity=on', 'unity_size=100']

# Each folder adds a suite's name and sources. It may also add what the suite needs built first.
test_suites = {'support': files('support/support_test.cc')}
test_fixtures = []
foreach folder : ['core', 'cpp', 'arrow', 'hash', 'order', 'equal', 'join', 'group', 'expr', 'copy', 'parquet', 'sdk']
  subdir(folder)
endforeach
subdir('sparse')
subdir('threads')
subdir('emulator')

foreach name, sources : test_suites
  suite = executable(
    name + '_test',
    sources,
    dependencies: [test_support_dep, gtest_dep, pfr_dep, threads_dep],
    override_options: test_options,
  )
  test(name, suite, depends: plugins + test_fixtures, protocol: 'gtest', timeout: 300)
endforeach

subdir('abi')
subdir('check')
subdir('cuda')
subdir('failures')
subdir('fuzz')
subdir('packaging')
