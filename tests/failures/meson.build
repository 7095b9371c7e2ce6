failures_files = custom_target(
  'failures_files',
  output: 'files',
  command: [import('python').find_installation(), files('write_files.py'), '@OUTPUT@'],
  build_by_default: true,
)

# The part that every run goes through is optimised.
failures_support = static_library(
  'failures_support',
  'data.cc',
  'operator_new.cc',
  'trial.cc',
  dependencies: test_support_dep,
  override_options: ['optimization=2', 'unity=on'],
  build_by_default: false,
)

failures_test = executable(
  'failures_test',
  'arrow_test.cc',
  'batches_test.cc',
  'groups_test.cc',
  'joins_test.cc',
  'objects_test.cc',
  'parquet_test.cc',
  'scans_test.cc',
  'sweep.cc',
  'sweep_test.cc',
  'tables_test.cc',
  cpp_args: [
    '-DKEYSEAT_ABI_RECORD="@0@"'.format(meson.project_source_root() / 'tests/abi/record.txt'),
    '-DKEYSEAT_PARQUET_FILES="@0@"'.format(failures_files.full_path()),
  ],
  link_whole: failures_support,
  dependencies: [test_support_dep, gtest_dep, dl_dep, threads_dep],
  export_dynamic: true,
  override_options: test_options,
)
test('failures', failures_test, depends: [plugins, failures_files], protocol: 'gtest', timeout: 900)
