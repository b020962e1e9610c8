compiler = meson.get_compiler('c')
if compiler.get_id() == 'msvc'
  error('npy_logspace needs GCC or Clang, for their vector extensions')
endif

# Compensated sums rely on every rounding happening where the source has it.
gnu = compiler.get_argument_syntax() == 'msvc' ? '/clang:' : ''
add_project_arguments(gnu + '-ffp-contract=off', gnu + '-fno-math-errno', language: 'c')

# The drivers' tables leave their last fields zero, which recent versions of Clang warn about.
if compiler.get_id() != 'gcc'
  add_project_arguments('-Wno-missing-field-initializers', language: 'c')
endif

# By default GCC copies a struct of more than a few vectors through memory.
add_project_arguments(
  compiler.get_supported_arguments('--param=sra-max-scalarization-size-Ospeed=2048'),
  language: 'c',
)

targets = {
  'x86_64': {
    'avx512': ['-DVECTOR_BYTES=64', '-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl', '-mfma',
               gnu + '-mprefer-vector-width=512'],
    'avx2': ['-DVECTOR_BYTES=32', '-mavx2', '-mfma', '-mf16c'],
    'sse2': ['-DVECTOR_BYTES=16'],
  },
  'aarch64': {'neon': ['-DVECTOR_BYTES=16']},
}
if host_machine.cpu_family() not in targets
  error('npy_logspace runs on x86-64 and 64-bit Arm, not on ' + host_machine.cpu_family())
endif

variants = {}
if compiler.sizeof('long double') > compiler.sizeof('double')
  variants += {'extended': ['-DVECTOR_BYTES=0', '-DPRECISION=0']}
endif
foreach target, flags : targets[host_machine.cpu_family()]
  foreach precision : ['32', '64']
    variants += {f'@target@_@precision@': flags + f'-DPRECISION=@precision@'}
  endforeach
endforeach

# Each header in kernels/ is a kernel. A new one comes with a schema, and naming the schemas' file
# here makes Meson list the directory again when that changes.
kernel_names = run_command(
  python, '-c',
  'import pathlib, sys; print(*sorted(p.stem for p in pathlib.Path(sys.argv[1]).glob("*.h")))',
  meson.current_source_dir() / 'kernels', files('../npy_logspace/_dispatch/schemas.py'),
  check: true,
).stdout().split()

sources = {
  'real': files(
    'drivers/aggregates.c',
    'drivers/dispatch_table.c',
    'drivers/mask.c',
    'drivers/scatter_reduce.c',
    'drivers/transfer.c',
    'hmm/driver.c',
  ),
  'complex': [],
}
kernel_list = []
foreach name : kernel_names
  source = configure_file(input: 'drivers/kernel.c.in', output: name + '.c', configuration: {'name': name})
  is_real_only = import('fs').read(f'kernels/@name@.h').contains('#define IS_REAL_ONLY 1')
  sources = {'real': sources['real'] + source, 'complex': sources['complex'] + (is_real_only ? [] : source)}
  kernel_list += (is_real_only ? 'REAL_ONLY' : 'ANY_DTYPE') + f'(@name@)'
endforeach
configure_file(
  output: 'kernel_list.h',
  configuration: {'FOR_EACH_KERNEL(ANY_DTYPE, REAL_ONLY)': ' '.join(kernel_list)},
)

single_row_sources = []
foreach name : ['logsumexp', 'softmax', 'log_softmax']
  single_row_sources += configure_file(
    input: 'drivers/single_row.c.in', output: f'single_row_@name@.c', configuration: {'name': name},
  )
endforeach

kernel_libraries = []
foreach variant, flags : variants
  foreach domain, domain_sources : sources
    kernel_libraries += static_library(
      f'kernels_@variant@_@domain@',
      domain_sources + (domain == 'real' and variant != 'extended' ? single_row_sources : []),
      c_args: flags + [f'-DVARIANT=@variant@', '-DCOMPLEX=' + (domain == 'complex' ? '1' : '0')],
      c_pch: 'drivers/pch/precompiled.h',
      gnu_symbol_visibility: 'hidden',
    )
  endforeach
endforeach

runtime = files(
  'runtime/interrupt.c',
  'runtime/job.c',
  'runtime/labels.c',
  'runtime/partitions.c',
  'runtime/pool.c',
  'runtime/schedule.c',
  'runtime/segments.c',
  'runtime/strategy.c',
  'runtime/system_@0@.c'.format(host_machine.system() == 'windows' ? 'windows' : 'posix'),
  'runtime/targets.c',
  'runtime/tile_access.c',
  'runtime/tile_iterator.c',
)
bindings = files(
  'bindings/c_api.c',
  'bindings/call.c',
  'bindings/fast_path.c',
  'bindings/hmm.c',
  'bindings/indexed_loop.c',
  'bindings/intercept.c',
  'bindings/kernels.c',
  'bindings/labels.c',
  'bindings/loops.c',
  'bindings/module.c',
  'bindings/operands.c',
  'bindings/status.c',
  'bindings/ufuncs.c',
)

numpy_include = run_command(
  python, '-c', 'import numpy; print(numpy.get_include())', check: true,
).stdout().strip()

python.extension_module(
  '_npy_logspace',
  runtime + bindings,
  c_args: [
    compiler.get_supported_arguments('-fno-plt'), # reading a list takes two calls an element
    '-I' + numpy_include,
    '-DVERSION="@0@"'.format(meson.project_version()),
    '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
    '-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION',
  ],
  link_whole: kernel_libraries,
  dependencies: [dependency('threads'), compiler.find_library('m', required: false)],
  limited_api: '3.11',
  install: true,
  subdir: 'npy_logspace',
)

# The GPU's kernels are compiled when they are first used, from the same files.
foreach directory : ['gpu', 'kernels', 'math', 'simd']
  install_subdir(
    directory,
    install_dir: python.get_install_dir() / 'npy_logspace/_backends/cuda/src',
    install_tag: 'python-runtime',
  )
endforeach
