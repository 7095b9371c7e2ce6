subdir('reference')
subdir('cpu')
subdir('sparse')

plugin_map = meson.project_source_root() / 'include/keyseat/plugin.map'
# Meson leaves this off for modules. Clang's sanitizers, which live in the program, need it off.
no_undefined = get_option('b_lundef') ? ['-Wl,--no-undefined'] : []
# Each target is another copy of every kernel, so x86 gets four, whichever Highway this is. The
# portable one is always built, so that the tests can ask for it.
hwy_targets = '-DHWY_COMPILE_ALL_ATTAINABLE'
if host_machine.cpu_family() == 'x86_64'
  hwy_targets = '-DHWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_EMU128|HWY_SCALAR)'
elif host_machine.cpu_family() == 'aarch64'
  # Nothing past NEON, whose betters have the lower bits. SVE would add four copies, and most
  # processors that have it give it no more width.
  hwy_targets = [hwy_targets, '-DHWY_DISABLED_TARGETS=(HWY_NEON-1)']
endif
# GCC stops inlining once a large unit has grown by 40%, which would leave calls in hot loops.
inlining = meson.get_compiler('cpp').get_id() == 'gcc' ? ['--param=inline-unit-growth=200'] : []
cpu_plugin_dep = declare_dependency(dependencies: hwy_dep, compile_args: [hwy_targets, inlining])

cpu_common = static_library(
  'cpu_common',
  files('cpu/common/block.cc', 'cpu/common/block_values.cc', 'cpu/common/value_loops.cc'),
  include_directories: [public_includes, root_includes],
  dependencies: cpu_plugin_dep,
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['unity=off'],  # so that a plugin links only what it calls
)
# Most of a file's compile time is its headers. A translation unit can include hwy/foreach_target.h
# only once, so a plugin has all its SIMD loops in one file.
one_unit = ['unity=on', 'unity_size=100']

# The library looks for them in keyseat-plugins/ beside itself once installed, and in ../plugins in
# the build tree.
plugins = []
plugin_deps = {
  'reference': [xxhash_dep],
  'cpu_codecs': [snappy_dep, zstd_dep, deflate_dep, lz4_dep, brotli_dep],
}
foreach name, sources : {'reference': reference_sources} + cpu_plugins
  plugins += shared_module(
    name,
    sources,
    name_prefix: '',
    include_directories: [public_includes, root_includes],
    dependencies: plugin_deps.get(name, [xxhash_dep, cpu_plugin_dep]),
    link_with: cpu_common,
    gnu_symbol_visibility: 'inlineshidden',
    override_options: name == 'cpu_group' ? ['unity=off'] : one_unit,
    link_args: ['-Wl,--version-script=' + plugin_map] + no_undefined,
    link_depends: plugin_map,
    install: true,
    install_dir: get_option('libdir') / 'keyseat-plugins',
  )
endforeach
alias_target('bundled_plugins', plugins)

subdir('cuda')
cuda_plugins = []
foreach name, family : has_nvcc ? cuda_families : {}
  primitives = []
  foreach primitive : family['primitives']
    primitives += cub[primitive]
  endforeach
  cuda_plugins += shared_module(
    name,
    family['sources'],
    name_prefix: '',
    cuda_args: nvcc_args,
    dependencies: cuda_dep,
    link_with: primitives,
    link_args: ['-Xlinker=--version-script=' + plugin_map, '-Xlinker=--no-undefined'],
    link_depends: plugin_map,
    override_options: nvcc_options + one_unit,
    install: true,
    install_dir: get_option('libdir') / 'keyseat-plugins',
  )
endforeach
if has_nvcc
  alias_target('cuda_plugins', cuda_plugins)
endif
