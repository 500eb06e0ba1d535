flatbuffers_headers = dependency('flatbuffers', required: wanted['tests'], include_type: 'system',
                                 disabler: true).partial_dependency(compile_args: true, includes: true)

public_headers += {
  'xjit/call_module.h': [xjit_dep],
  'xjit/interop/tensorflow_calls.h': [xjit_dep],
}
if flatbuffers_headers.found()
  public_headers += {'xjit/interop/jax_export.h': flatbuffers_headers}
endif

programs += {
  'module_reader': {'sources': files('reader_test.cc', 'lifetime_test.cc')},
  'module_validator': {'sources': files('validator_test.cc'), 'suites': ['threads']},
}
if json.found() and flatbuffers_headers.found()
  programs += {'module_conformance': {'sources': files('conformance_test.cc'),
                                      'dependencies': [json, flatbuffers_headers], 'suites': ['conformance']}}
endif

fuzzers += {
  'module_reader': {'sources': files('reader_fuzzer.cc'), 'corpus': [shared_data / 'module' / 'data' / 'modules']},
  'module_input': {'sources': files('input_fuzzer.cc')},
}
containers = [shared_data / 'module' / 'data' / 'containers']
if flatbuffers_headers.found()
  fuzzers += {'module_jax_export': {'sources': files('jax_export_fuzzer.cc'), 'dependencies': [flatbuffers_headers],
                                    'corpus': containers}}
endif
if not is_disabler(xjit_command)
  fuzzers += {'module_tensorflow_calls': {'sources': files('tensorflow_calls_fuzzer.cc'), 'dependencies': [schema_dep],
                                          'corpus': containers}}
endif

python = find_program('python3', required: wanted['tests'], disabler: true)
test('module_command', python, args: [files('command_test.py'), xjit_command])
if fs.is_dir(shared_data)
  test('module_command_conformance', python, suite: 'conformance',
       args: [files('command_conformance_test.py'), xjit_command, shared_data / 'module' / 'data'])
else
  test('module_command_conformance', find_program('../support/skip'), suite: 'conformance',
       args: 'no shared data at ' + shared_data)
endif
