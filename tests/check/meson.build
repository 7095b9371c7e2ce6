# The plugins that tests/python/test_check.py, test_bench.py and test_dask.py load.
foreach name, source : {
  'bit_or': 'bit_or.cc',
  'faulty': ['faulty.cc', 'faulty_groups.cc'],
  'fused': 'fused.cc',
  'caseless': '../../plugins/example/caseless.cc',
}
  shared_module(
    name,
    source,
    name_prefix: '',
    include_directories: public_includes,
    dependencies: pfr_dep,
    override_options: ['optimization=0'],
  )
endforeach

# And the one of tests/python/test_tools_gpu.py.
if emulated_plugins.length() != 0
  shared_module(
    'faulty_gpu',
    'faulty_gpu.cc',
    name_prefix: '',
    dependencies: emulated_dep,
    link_args: emulated_link_args,
    override_options: emulated_options,
  )
endif
