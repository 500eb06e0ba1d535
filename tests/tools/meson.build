public_headers += {'xjit/interop/onnx_external_data.h': [xjit_dep]}
programs += {'onnx_external_data': {'sources': files('onnx_external_data_test.cc'), 'dependencies': [tool_io_dep]}}

foreach name : ['input', 'output', 'external_data']
  test('command_' + name, find_program('python3', required: wanted['tests'], disabler: true),
       args: [files(name + '_test.py'), xjit_command], timeout: 300)
endforeach
