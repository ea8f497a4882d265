project(
  'rowwise',
  meson_version: '>=1.3',
  default_options: ['c_std=gnu11', 'buildtype=release', 'optimization=2'],
)

has_compiler = add_languages('c', native: false, required: false)
system = host_machine.system()
platform = system + ' on ' + host_machine.cpu_family()
if platform not in ['linux on x86_64', 'linux on aarch64', 'windows on x86_64', 'darwin on aarch64']
  error(f'rowwise builds for Linux (x86-64 or aarch64), Windows (x86-64) and macOS (Arm), and this is @platform@.')
endif
# The steps are written in GNU C's vector types. On Windows, gcc does not align the stack for those of AVX.
compilers = system == 'windows' ? ['clang'] : ['gcc', 'clang']
found = has_compiler ? meson.get_compiler('c').get_id() : 'none'
if found not in compilers
  wanted = ' or '.join(compilers)
  error(f'rowwise needs @wanted@ as its C compiler, and found @found@: docs/install.md says how to get one.')
endif
cc = meson.get_compiler('c')
uses_openmp = get_option('threads') == 'openmp' or (get_option('threads') == 'auto' and system == 'linux')
openmp = dependency(uses_openmp ? 'openmp' : '', required: false)
if uses_openmp and not openmp.found()
  error(f'rowwise found no OpenMP for @found@: install it, or build with -Csetup-args=-Dthreads=own.')
endif
add_languages('cython', native: false)

python = import('python').find_installation(pure: false)
build_python = meson.is_cross_build() ? find_program('python', native: true) : python
package = python.get_install_dir() / 'rowwise'
numpy_include = meson.get_external_property('numpy-include-dir', '')
if numpy_include == ''
  numpy_include = run_command(python, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip()
endif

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
    build_python, files('src/cpu/generate.py'),
    '--isas', isas, '--fused-builtins', get_option('fused_builtins').to_string(),
    '--index', '@OUTPUT0@', '--depfile', '@DEPFILE@', '--shards', '@OUTPUT1@', '@OUTPUT2@', '@OUTPUT3@', '@OUTPUT4@',
    '--sources', '@OUTPUT5@',
  ],
  install: true,
  install_dir: [false, false, false, false, false, package / 'cpu/engine'],
  install_tag: 'python-runtime',
)

includes = include_directories('src/cpu/simd', 'src/cpu/movers', 'src/cpu/engine', 'src/cpu/system')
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

system_library = static_library(
  'system', system == 'windows' ? 'src/cpu/system/windows.c' : 'src/cpu/system/posix.c',
  dependencies: system == 'linux' ? dependency('dl') : [],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# Cython looks for a .pxd file by its module's full name, so it is shown `src/cpu` as `rowwise/cpu`.
pxd_root = meson.current_build_dir() / 'pxd'
run_command(
  build_python, files('src/cpu/link_folder.py'), meson.current_source_dir() / 'src/cpu', pxd_root / 'rowwise/cpu',
  check: true,
)
directives = ','.join(
  'boundscheck=False', 'wraparound=False', 'cdivision=True', 'initializedcheck=False', 'auto_pickle=False',
  'binding=False', 'freethreading_compatible=True',
)
needs = {
  'isas': [declare_dependency(sources: generated[0], link_with: isa_libraries), cc.find_library('m', required: false)],
  'teams': declare_dependency(
    sources: uses_openmp ? 'src/cpu/system/threads_openmp.c' : 'src/cpu/system/threads_own.c',
    dependencies: openmp,
  ),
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
    link_with: system_library,
    install: true,
    subdir: 'rowwise/cpu/engine',
  )
endforeach

# A checkout that has been run holds bytecode.
bytecode_folders = run_command(
  build_python, '-c',
  'import glob; print(*(each + "__pycache__" for each in glob.glob("**/", root_dir="rowwise", recursive=True)))',
  check: true,
).stdout().split() + ['__pycache__']
install_subdir('rowwise', install_dir: python.get_install_dir(), exclude_directories: bytecode_folders)
install_subdir('src/cpu/simd', install_dir: package / 'cpu/include', strip_directory: true)
install_subdir('src/cuda', install_dir: package / 'gpu/include', strip_directory: true)
