# Each checks its own result.
if tests_feature.allowed()
  foreach name, source : {'batch_join': 'batch_join.c', 'page_decode': 'page_decode.c', 'table_join': 'table_join.cc'}
    test(name, executable(name, source, dependencies: keyseat_dep), depends: plugins, suite: 'examples')
  endforeach
  # But for this one, which tests/python/test_demo.py compares with DuckDB.
  executable('tpch_query', 'tpch_query.cc', dependencies: keyseat_dep)
  vector_engine = executable(
    'vector-engine',
    files('vector_engine/join.c', 'vector_engine/main.c', 'vector_engine/relation.c', 'vector_engine/runtime.c'),
    c_args: '-D_POSIX_C_SOURCE=200809L',
    dependencies: [keyseat_dep, threads_dep],
  )
  test('vector_engine', vector_engine, depends: plugins, suite: 'examples', timeout: 120)
endif
