project(
  'rowwise', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['c_std=gnu11', 'buildtype=release', 'optimization=2'],
)

python = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
package = python.get_install_dir() / 'rowwise'
numpy_include = run_command(python, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip()

# The engine hands these to the user's compiler too, so fused and unfused steps are built alike.
step_flags = ['-O2', '-ffp-contract=off', '-fno-math-errno']
avx2_flags = ['-mavx2', '-mfma', '-mf16c']
isa_flags = {
  'baseline': [],
  'avx2': avx2_flags,
  'avx512': avx2_flags + ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl'],
}
isas = host_machine.cpu_family() == 'x86_64' ? get_option('isas') : ['baseline']

generated = custom_target(
  'steps',
  output: ['index.c', 'steps0.c', 'steps1.c', 'steps2.c', 'steps3.c', 'sources.json'],
  depfile: 'steps.d',
  command: [
    python, files('src/cpu/generate.py'), '--isas', isas, '--fused-builtins', get_option('fused_builtins').to_string(),
    '--index', '@OUTPUT0@', '--depfile', '@DEPFILE@', '--shards', '@OUTPUT1@', '@OUTPUT2@', '@OUTPUT3@', '@OUTPUT4@',
    '--sources', '@OUTPUT5@',
  ],
  install: true,
  install_dir: [false, false, false, false, false, package / 'cpu/engine'],
  install_tag: 'python-runtime',
)

includes = include_directories('src/cpu/simd', 'src/cpu/movers', 'src/cpu/engine')
isa_libraries = []
foreach isa : isas
  flags = step_flags + isa_flags[isa]
  isa_libraries += static_library(
    isa,
    generated[1], generated[2], generated[3], generated[4], 'src/cpu/movers/movers.c',
    'src/cpu/rows/carry.c',
    'src/cpu/rows/scatter.c',
    'src/cpu/rows/sort.c',
    'src/cpu/rows/scan.c',
    c_args: flags + ['-DRW_ISA=' + isa, '-DRW_FLAGS="' + ' '.join(flags) + '"'],
    include_directories: includes,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach

# Cython looks for a .pxd file by its module's full name, so it is shown `src/cpu` as `rowwise/cpu`.
pxd_root = meson.current_build_dir() / 'pxd'
run_command('mkdir', '-p', pxd_root / 'rowwise', check: true)
run_command('ln', '-sfn', meson.current_source_dir() / 'src/cpu', pxd_root / 'rowwise/cpu', check: true)
directives = 'boundscheck=False,wraparound=False,cdivision=True,initializedcheck=False,auto_pickle=False,binding=False'
needs = {
  'isas': [declare_dependency(sources: generated[0], link_with: isa_libraries), dependency('dl'), cc.find_library('m')],
  'teams': dependency('openmp'),
  'ragged': dependency('openmp'),
  'dealing': dependency('openmp'),
}
modules = ['isas', 'tileio', 'blocks', 'teams', 'pool', 'plans', 'resizing', 'spelling', 'shortcuts', 'tensors']
foreach module : modules + ['batches', 'ragged', 'dealing']
  python.extension_module(
    module,
    'src/cpu/engine' / module + '.pyx',
    cython_args: ['-I', pxd_root, '--module-name', 'rowwise.cpu.engine.' + module, '-X', directives],
    c_args: [
      '-I' + numpy_include, '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION', '-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION',
      # Cython fills a struct field by field and then copies it: a copy by vectors would wait for those stores.
      '-fno-tree-slp-vectorize',
    ],
    include_directories: includes,
    dependencies: needs.get(module, []),
    install: true,
    subdir: 'rowwise/cpu/engine',
  )
endforeach

# A checkout that has been run holds bytecode.
bytecode_folders = run_command(
  python, '-c', 'import glob; print(*(each + "__pycache__" for each in glob.glob("**/", root_dir="rowwise", recursive=True)))',
  check: true,
).stdout().split() + ['__pycache__']
install_subdir('rowwise', install_dir: python.get_install_dir(), exclude_directories: bytecode_folders)
install_subdir('src/cpu/simd', install_dir: package / 'cpu/include', strip_directory: true)
install_subdir('src/cuda', install_dir: package / 'gpu/include', strip_directory: true)
