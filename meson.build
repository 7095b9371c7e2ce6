project(
  'keyseat',
  'c',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.1.0',
  default_options: [
    'buildtype=release',
    'b_ndebug=if-release',
    'c_std=c11',
    'cpp_std=c++20',
    'warning_level=2',
    'pkgconfig.relocatable=true',
  ],
)

add_project_arguments('-DKEYSEAT_VERSION="@0@"'.format(meson.project_version()), language: 'cpp')
# Unity units include sources by absolute path. In __FILE__, that would tie ccache to one clone.
add_project_arguments('-fmacro-prefix-map=@0@/=../'.format(meson.project_source_root()), language: 'cpp')

public_includes = include_directories('include')
# Private headers are named from the root, as in "lib/types/type.h".
root_includes = include_directories('.')

if get_option('postgres_only')
  library = dependency('keyseat', method: 'pkg-config')
  keyseat_dep = declare_dependency(dependencies: library, include_directories: public_includes)
  plugins = []
  subdir('hosts/postgres')
  subdir_done()
endif

# A project that has this one as a subproject gets these only if it asks.
tests_feature = get_option('tests').disable_auto_if(meson.is_subproject())
benchmarks_feature = get_option('benchmarks').disable_auto_if(meson.is_subproject())
bench_command_feature = get_option('bench_command').disable_auto_if(meson.is_subproject())
cuda_feature = get_option('cuda').disable_auto_if(meson.is_subproject())

subdir('dependencies')
subdir('lib')
subdir('plugins')
subdir('include')
subdir('hosts')

if tests_feature.allowed()
  subdir('tests/support')
  subdir('tests')
endif
if benchmarks_feature.allowed()
  subdir('bench')
endif
