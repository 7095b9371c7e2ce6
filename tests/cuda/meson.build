# GPU kernels through the library, on the emulator.
if emulated_plugins.length() == 0
  subdir_done()
endif

foreach name : [
  'group',
  'join',
  'join_batches',
  'keys',
  'order',
]
  suite = executable(
    f'cuda_@name@_test',
    f'@name@_test.cc',
    cpp_args: '-DKEYSEAT_EMULATED_PLUGINS="@0@"'.format(fs.parent(emulated_plugins[0].full_path())),
    dependencies: [test_support_dep, emulator_dep, gtest_dep, threads_dep],
    override_options: ['optimization=0'],
  )
  test('cuda_' + name, suite, depends: plugins + emulated_plugins, protocol: 'gtest', timeout: 300)
endforeach

emulated_baseline = static_library(
  'emulated_baseline',
  configure_file(
    input: '../emulator/as_host_code.cc.in',
    output: 'sort_join.cu.cc',
    configuration: {'SOURCE': 'bench/gpu/sort_join.cu'},
  ),
  host_sources['scan'],
  host_sources['sort'],
  dependencies: emulated_dep,
  override_options: emulated_options,
)
executable(
  'gpu_bench',
  files('../../bench/gpu/main.cc'),
  dependencies: [keyseat_dep, pfr_dep, emulator_dep],
  link_with: emulated_baseline,
  override_options: ['optimization=0'],
)
