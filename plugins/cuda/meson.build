# Each family names its sources, which are compiled as one unit, and which of common/primitives.h's
# functions it calls. The tests build the same sources for their emulator, with or without nvcc.
cuda_families = {
  'cuda_hash': {
    'primitives': ['scan'],
    'sources': files('hash/foreign_hash.cu', 'hash/plugin.cu'),
  },
  'cuda_order': {
    'primitives': ['scan', 'sort'],
    'sources': files(
      'order/bounds.cu',
      'order/partition.cu',
      'order/plugin.cu',
      'order/sort.cu',
      'order/sort_strings.cu',
    ),
  },
  'cuda_equal': {
    'primitives': ['scan'],
    'sources': files('equal/plugin.cu'),
  },
  'cuda_join': {
    'primitives': ['scan'],
    'sources': files(
      'join/join_bytes.cu',
      'join/join_composed.cu',
      'join/join_rows.cu',
      'join/join_word.cu',
      'join/plugin.cu',
    ),
  },
  'cuda_group': {
    'primitives': [],
    'sources': files(
      'group/aggregate_count.cu',
      'group/aggregate_extreme.cu',
      'group/aggregate_sum.cu',
      'group/aggregate_variance.cu',
      'group/group_bytes.cu',
      'group/group_composed.cu',
      'group/group_word.cu',
      'group/plugin.cu',
    ),
  },
  'cuda_expr': {
    'primitives': ['scan'],
    'sources': files(
      'expr/arithmetic.cu',
      'expr/cast.cu',
      'expr/comparison.cu',
      'expr/conditional.cu',
      'expr/in_list.cu',
      'expr/like.cu',
      'expr/logic.cu',
      'expr/null_test.cu',
      'expr/plugin.cu',
      'expr/substring.cu',
    ),
  },
  'cuda_copy': {
    'primitives': ['scan'],
    'sources': files(
      'copy/device.cu',
      'copy/filter.cu',
      'copy/gather_dictionary.cu',
      'copy/gather_flat.cu',
      'copy/gather_indirect.cu',
      'copy/gather_nested.cu',
      'copy/indices.cu',
      'copy/null_count.cu',
      'copy/plugin.cu',
    ),
  },
  'cuda_decode': {
    'primitives': ['scan'],
    'sources': files(
      'decode/fixed.cu',
      'decode/index.cu',
      'decode/levels.cu',
      'decode/plugin.cu',
      'decode/strings.cu',
    ),
  },
}

has_nvcc = add_languages('cuda', required: cuda_feature, native: false)
if not has_nvcc
  subdir_done()
endif

nvcc_args = ['--expt-relaxed-constexpr', '--extended-lambda', '-Xcompiler=-fvisibility=hidden']
nvcc_args += '-DKEYSEAT_VERSION="@0@"'.format(meson.project_version())
architectures = get_option('gpu_architectures')
foreach number : architectures
  nvcc_args += f'-gencode=arch=compute_@number@,code=sm_@number@'
endforeach
nvcc_args += '-gencode=arch=compute_@0@,code=compute_@0@'.format(architectures[-1])
# A debug build would add -G, with which kernels take many more registers.
nvcc_options = ['cuda_std=c++20', 'debug=false', 'optimization=3']
# The runtime is linked statically, so that a plugin needs only the driver, and loads without one.
cuda_dep = declare_dependency(
  include_directories: [public_includes, root_includes],
  dependencies: [dl_dep, threads_dep],
)

cub = {}
foreach name : ['scan', 'sort']
  cub += {
    name: static_library(
      'cub_' + name,
      f'common/cub_@name@.cu',
      cuda_args: nvcc_args,
      dependencies: cuda_dep,
      override_options: nvcc_options,
      pic: true,
    ),
  }
endforeach
