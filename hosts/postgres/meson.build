pg_config = find_program(get_option('pg_config'), version: ['>=15', '<19'], required: false)

pg = {}
foreach folder : pg_config.found() ? ['includedir', 'includedir-server', 'pkglibdir', 'sharedir'] : []
  pg += {folder: run_command(pg_config, '--' + folder, check: true).stdout().strip()}
endforeach
has_headers = pg != {} and import('fs').exists(pg['includedir-server'] / 'postgres.h')
if not has_headers
  assert(
    get_option('postgres').auto() and not get_option('postgres_only'),
    'keyseat_fdw needs the pg_config and the server headers of PostgreSQL 15, 16, 17 or 18',
  )
  subdir_done()
endif

server_includes = include_directories(pg['includedir-server'], is_system: true)
# The headers of a server that was built with an old glibc, as conda-forge's is, ask for this one.
if not meson.get_compiler('c').has_header('xlocale.h')
  configure_file(output: 'xlocale.h', command: ['echo', '#include <locale.h>'], capture: true)
endif

# The server looks only in its own folders, so these files have a tag that lets one leave them out.
keyseat_fdw = shared_module(
  'keyseat_fdw',
  files(
    'analyze.c',
    'builder.c',
    'column.c',
    'convert.c',
    'exact.c',
    'exact_value.c',
    'filtered_scan.c',
    'import.c',
    'join_plan.c',
    'lookup.c',
    'module.c',
    'names.c',
    'nested.c',
    'options.c',
    'passes.c',
    'pushdown.c',
    'reader.c',
    'run.c',
    'run_group.c',
    'run_join.c',
    'run_scan.c',
    'scan_node.c',
    'scan_plan.c',
    'scope.c',
    'server_rows.c',
    'session.c',
    'settings.c',
    'step.c',
    'step_explain.c',
    'step_node.c',
    'stream.c',
    'table_plan.c',
    'translate.c',
    'upper_plan.c',
    'values.c',
  ),
  name_prefix: '',
  include_directories: [root_includes, server_includes],
  dependencies: [keyseat_dep, meson.get_compiler('c').find_library('m')],
  c_args: [
    '-D_GNU_SOURCE',
    '-DPGDLLEXPORT=__attribute__((visibility("default")))',
    '-idirafter' + pg['includedir'],  # for the server's own ICU
    '-fno-strict-aliasing',  # the server's headers count on these two
    '-fwrapv',
    '-Wno-unused-parameter',  # it also dictates the signatures
  ],
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=2'],
  install: true,
  install_dir: pg['pkglibdir'],
  install_rpath: get_option('prefix') / get_option('libdir'),
  install_tag: 'postgres',
)
install_data(
  'keyseat_fdw.control',
  'keyseat_fdw--1.0.sql',
  install_dir: pg['sharedir'] / 'extension',
  install_tag: 'postgres',
)
# Tells throwaway.py which server the module was built for.
configure_file(output: 'pg_config.txt', command: pg_config, capture: true)
alias_target('postgres', keyseat_fdw, plugins)
