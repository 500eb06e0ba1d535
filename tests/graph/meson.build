public_headers += {'xjit/dedup.h': [xjit_dep], 'xjit/encapsulate.h': [xjit_dep],
                   'xjit/interop/onnx_dedup.h': [xjit_dep]}
programs += {'graph': {'sources': files('dedup_test.cc', 'dedup_property_test.cc', 'dedup_order_test.cc',
                                        'dedup_regions_test.cc', 'misuse_test.cc', 'encapsulate_test.cc',
                                        'encapsulate_property_test.cc')}}
fuzzers += {'device_name': {'sources': files('device_name_fuzzer.cc'),
                            'corpus': [meson.current_source_dir() / 'corpus' / 'device_names']}}

if is_disabler(xjit_command)
  subdir_done()
endif

public_headers += {'xjit/interop/tensorflow_dedup.h': [protobuf], 'xjit/interop/tensorflow_encapsulate.h': [protobuf]}
programs += {
  'graph_models': {
    'sources': files('tensorflow_dedup_test.cc', 'onnx_dedup_test.cc', 'dedup_command_test.cc',
                     'tensorflow_encapsulate_test.cc'),
    'dependencies': [dedup_tool_dep, encapsulate_tool_dep],
  },
  'graph_conformance': {
    'sources': files('dedup_conformance_test.cc', 'placement_conformance_test.cc'),
    'dependencies': [dedup_tool_dep, encapsulate_tool_dep, json],
    'suites': ['conformance'],
  },
}

foreach name, format : {'tensorflow_dedup': 'tf', 'tensorflow_encapsulate': 'tf', 'onnx_dedup': 'onnx'}
  fuzzers += {name: {
    'sources': files(name + '_fuzzer.cc'),
    'dependencies': [tool_io_dep],
    'corpus': [meson.current_source_dir() / 'corpus' / format, shared_data / 'graph' / 'data' / format],
  }}
endforeach

test('graph_command', find_program('python3', required: wanted['tests'], disabler: true),
     args: [files('command_test.py'), xjit_command], timeout: 300)
