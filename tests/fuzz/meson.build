# A name maps to its `dependencies` and its `corpus`, a list of folders of starting inputs.
corpus = meson.current_source_dir() / 'corpus'
containers = [shared_data / 'module' / 'data' / 'containers']
fuzzers = {
  'device_name': {'corpus': [corpus / 'device_names']},
  'module_input': {},
  'module_reader': {'corpus': [shared_data / 'module' / 'data' / 'modules']},
  'stored_entry': {'corpus': [format_1_entries]},
}
if flatbuffers.found()
  fuzzers += {'jax_export': {'dependencies': flatbuffers, 'corpus': containers}}
  fuzzers += {'module_shapes': {'dependencies': flatbuffers, 'corpus': [shared_data / 'module' / 'data' / 'shapes']}}
endif
if not is_disabler(xjit_command)
  fuzzers += {'tensorflow_calls': {'dependencies': schema_dep, 'corpus': containers}}
  foreach name, format : {'tensorflow_dedup': 'tf', 'tensorflow_encapsulate': 'tf', 'onnx_dedup': 'onnx'}
    fuzzers += {name: {'dependencies': tool_io_dep, 'corpus': [corpus / format, shared_data / 'graph' / 'data' / format]}}
  endforeach
endif

foreach name, fuzzer : fuzzers
  needs = [test_base, precompiled, fuzzer.get('dependencies', [])]
  if get_option('fuzz')
    binary = executable(name + '_fuzzer', name + '.cc', dependencies: needs, link_args: '-fsanitize=fuzzer')
    test(name + '_fuzz', find_program('run'), args: [binary, fuzzer.get('corpus', [])], suite: 'fuzz', timeout: 0)
  else
    # Never built, but it gives clang-tidy the file's flags.
    static_library(name + '_fuzzer', name + '.cc', dependencies: needs, build_by_default: false)
  endif
endforeach
