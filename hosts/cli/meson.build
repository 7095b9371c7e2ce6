# The ways from the program to the library and the headers are relative, so that an installed tree
# can be moved.
bin_to_prefix = ''
foreach folder : get_option('bindir').split('/')
  bin_to_prefix = bin_to_prefix / '..'
endforeach
if get_option('bindir').startswith('/')  # outside the prefix
  bin_to_prefix = get_option('prefix')
endif
bin_to_include = bin_to_prefix / get_option('includedir')
cli_rpath = '$ORIGIN' / bin_to_prefix / get_option('libdir')
cli_folder = get_option('bindir')

# A wheel carries the program inside the package, where its `keyseat` script finds it.
if get_option('wheel')
  bin_to_include = '../include'
  cli_rpath = '$ORIGIN/../../.keyseat.mesonpy.libs'
  cli_folder = import('python').find_installation(pure: false).get_install_dir() / 'keyseat/bin'
endif

# In the build tree a link leads to the headers, so that the program holds no absolute path.
run_command('ln', '-sfn', header_folder, meson.current_build_dir() / 'keyseat-include', check: true)

# Output files, signals and text for a terminal, which check and bench need too.
console = static_library(
  'console',
  files('output_file.cc', 'signals.cc', 'terminal.cc'),
  include_directories: [public_includes, root_includes],
  dependencies: absl_dep,
  override_options: ['optimization=2', 'unity=on', 'unity_size=100'],
)

# Apart from the rest, since optimising CLI11 takes long and gains nothing.
command_line = static_library(
  'command_line',
  files('command_line.cc', 'usage.cc'),
  include_directories: root_includes,
  dependencies: [keyseat_dep, absl_dep, cli11_dep],
  override_options: ['optimization=0', 'unity=on'],
)

keyseat_command = executable(
  'keyseat',
  files(
    'config.cc',
    'engine.cc',
    'explain.cc',
    'group.cc',
    'hash.cc',
    'installation.cc',
    'join.cc',
    'join_columns.cc',
    'main.cc',
    'plugins.cc',
    'result.cc',
    'rows.cc',
    'scan.cc',
    'tools.cc',
    'values.cc',
  ),
  include_directories: root_includes,
  cpp_args: '-DKEYSEAT_BIN_TO_INCLUDE="@0@"'.format(bin_to_include),
  dependencies: [keyseat_dep, absl_dep, dl_dep, threads_dep],
  link_with: [command_line, console],
  override_options: ['optimization=2', 'unity=on', 'unity_size=100'],  # the hot loops are in plugins
  install: true,
  install_dir: cli_folder,
  install_tag: 'runtime',
  install_rpath: cli_rpath,
)
