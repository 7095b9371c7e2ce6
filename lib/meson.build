lib_sources = []
foreach folder : ['types', 'registry', 'runtime', 'arrow', 'parquet', 'expr', 'ops', 'scan', 'group', 'api']
  subdir(folder)
endforeach

soversion = '2'

# Apart from the shared library, so that the units' names are the same in a wheel and ccache answers.
lib_objects = static_library(
  'lib_objects',
  lib_sources,
  include_directories: [public_includes, root_includes],
  dependencies: [absl_dep, dl_dep, threads_dep, xxhash_dep, deflate_dep],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['unity=on', 'unity_size=24'],
  pic: true,
)

libkeyseat = shared_library(
  # The wheel's has a name of its own, so that the loader never takes an installed Keyseat for it.
  get_option('wheel') ? 'keyseat-python' : 'keyseat',
  link_whole: lib_objects,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'keyseat.map',
  link_depends: 'keyseat.map',
  install: true,
  # A wheel cannot hold the links that a versioned name needs.
  kwargs: get_option('wheel') ? {} : {'version': soversion + '.0.0', 'soversion': soversion},
)

alias_target('keyseat_library', libkeyseat)
keyseat_dep = declare_dependency(link_with: libkeyseat, include_directories: public_includes)
