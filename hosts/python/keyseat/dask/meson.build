dask_files = [
  '__init__.py',
  '_collection.py',
  '_frames.py',
  '_graph.py',
  '_group_by.py',
  '_grouping.py',
  '_joining.py',
  '_merge.py',
  '_narrowing.py',
  '_payloads.py',
  '_profile.py',
  '_reading.py',
  '_routing.py',
  '_sampling.py',
  '_shuffle.py',
  '_sides.py',
  '_sizing.py',
  '_sorting.py',
  '_workers.py',
]
python.install_sources(dask_files, subdir: 'keyseat/dask')

foreach name : dask_files
  package_copies += import('fs').copyfile(name)
endforeach
