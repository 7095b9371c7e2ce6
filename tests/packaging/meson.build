# Checks of the build's products and of the source tree. They need only Python's standard library.
script_runner = import('python').find_installation()
c_compiler = ' '.join(meson.get_compiler('c').cmd_array())
cxx_compiler = ' '.join(meson.get_compiler('cpp').cmd_array())

test('exports', script_runner, args: [files('exports_test.py'), libkeyseat, plugins, cuda_plugins])
test('layers', script_runner, args: files('layers_test.py'))
test(
  'headers',
  script_runner,
  args: [files('headers_test.py'), c_compiler, cxx_compiler],
  priority: 1,  # the longest test starts first
  timeout: 300,
)

if has_nvcc
  test(
    'gpu_resources',
    script_runner,
    args: [files('../../bench/gpu/resources.py'), '--limited', meson.project_build_root()],
    depends: cuda_plugins,
    suite: 'slow',  # it compiles cuda_join and cuda_group again
    timeout: 600,
  )
endif

# A sanitized library cannot be loaded by the plain programs that this one builds.
if get_option('b_sanitize') == 'none' and get_option('pkgconfig.relocatable') and not meson.is_subproject()
  installed_programs = [libkeyseat, plugins, cuda_plugins, keyseat_command, keyseat_check]
  if bench_command_feature.allowed() and benchmark_dep.found() and json_dep.found()
    installed_programs += keyseat_bench
  endif
  if get_option('python').allowed()
    installed_programs += extension
  endif
  test(
    'install',
    script_runner,
    args: [
      files('install_test.py'),
      find_program('meson').full_path(),
      c_compiler,
      meson.global_build_root(),
      get_option('prefix'),
      'reference',
      cpu_plugins.keys(),
    ],
    depends: installed_programs,
    timeout: 300,
  )
endif

# install_test.py builds these itself. Naming them here gets them linted.
static_library(
  'install_test_programs',
  'list_plugins.c',
  'outside_plugin.c',
  include_directories: public_includes,
  build_by_default: false,
)
