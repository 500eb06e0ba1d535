# The examples that run inside, or on top of, a framework. They are built against what `host_python` has installed.
python = find_program(get_option('host_python'))
prefix = run_command(python, '-c', 'import sys; print(sys.prefix)', check: true).stdout().strip()
packages = run_command(python, '-c', 'import sysconfig; print(sysconfig.get_path("platlib"))',
                       check: true).stdout().strip()

subdir('custom_op')
subdir('onnx')
subdir('sentences')
subdir('xla')
