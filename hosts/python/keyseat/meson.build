package_files = [
  '__init__.py',
  '__main__.py',
  '_arguments.py',
  '_call.py',
  '_convert.py',
  '_copy.py',
  '_dense.py',
  '_error.py',
  '_group.py',
  '_inputs.py',
  '_join.py',
  '_join_columns.py',
  '_join_options.py',
  '_native.pyi',
  '_pandas.py',
  '_pandas_files.py',
  '_parquet.py',
  '_partition.py',
  '_profile.py',
  '_project.py',
  '_registry.py',
  '_results.py',
  '_rows.py',
  '_scan.py',
  '_scan_sources.py',
  '_sort.py',
  '_sparse.py',
  '_tensors.py',
  '_values.py',
  'py.typed',
]
python.install_sources(package_files, subdir: 'keyseat')

package_copies = []
foreach name : package_files
  package_copies += import('fs').copyfile(name)
endforeach
subdir('dask')

# For get_include() and `keyseat config`.
run_command('ln', '-sfn', header_folder, meson.current_build_dir() / 'include', check: true)
install_subdir(
  header_folder / 'keyseat',
  install_dir: python.get_install_dir() / 'keyseat/include',
  install_tag: 'python-runtime',
)

extension = python.extension_module(
  '_native',
  extension_sources,
  include_directories: root_includes,
  dependencies: [keyseat_dep, absl_dep, nanobind_headers_dep, threads_dep],
  link_with: nanobind,
  link_args: '-Wl,--gc-sections',
  override_options: ['optimization=s', 'unity=on', 'unity_size=100'],
  subdir: 'keyseat',
  install: true,
  install_rpath: get_option('wheel') ? '' : get_option('prefix') / get_option('libdir'),
)

alias_target('python', extension, package_copies, plugins)
