project(
  'npy_logspace',
  'c',
  version: '0.2.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.4',
  default_options: ['c_std=c11', 'buildtype=release', 'b_ndebug=true', 'warning_level=2'],
)

python = import('python').find_installation(pure: false)

subdir('src')

install_subdir(
  'npy_logspace',
  install_dir: python.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: run_command(
    python, '-c',
    'import pathlib, sys; r = pathlib.Path(sys.argv[1]); ' +
    'print(*(p.parent.relative_to(r) / "__pycache__" for p in r.rglob("__init__.py")))',
    meson.current_source_dir() / 'npy_logspace',
    check: true,
  ).stdout().split(),
)
