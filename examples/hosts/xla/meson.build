custom_target('xla_exports', output: ['record.txt', 'fingerprint.txt'],
              command: [python, files('export.py'), '@OUTDIR@'])

# PJRT's structs are meant to be filled in only in part.
executable('xla_example', 'main.cc',
  cpp_args: ['-isystem' + packages / 'xla_plugins/xla_cpu_pjrt/include', '-Wno-missing-field-initializers'],
  dependencies: [example_dep, dependency('dl'), dependency('flatbuffers', include_type: 'system')])
