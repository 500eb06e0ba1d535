protoc = find_program('protoc', required: wanted['tools'], disabler: true)
protobuf = dependency('protobuf', required: wanted['tools'], include_type: 'system', disabler: true)
cli11 = dependency('CLI11', required: wanted['tools'], include_type: 'system', disabler: true)
tool_json = dependency('nlohmann_json', required: wanted['tools'], include_type: 'system', disabler: true)
flatbuffers = dependency('flatbuffers', required: wanted['tools'], include_type: 'system',
                         disabler: true).partial_dependency(compile_args: true, includes: true)

subdir('schema')

tool_base = declare_dependency(include_directories: '.', dependencies: [xjit_dep, schema_dep, tool_json, precompiled])

# The parts are libraries, so that tests run this very code without compiling the adapters again.
tool_io = static_library('tool_io', 'io/external_files.cc', 'io/files.cc', 'io/model_file.cc', 'io/output.cc',
                         'io/protobuf_file.cc', 'io/saved_model_folder.cc', 'io/side_file.cc', 'io/staging.cc',
                         'io/text.cc', dependencies: tool_base)
tool_io_dep = declare_dependency(link_with: tool_io, dependencies: tool_base)

graph_commands = static_library('graph_commands', 'commands/dedup/dedup.cc', 'commands/dedup/onnx.cc',
                                'commands/dedup/report.cc', 'commands/dedup/tensorflow.cc',
                                'commands/encapsulate/encapsulate.cc', 'commands/encapsulate/report.cc',
                                'commands/encapsulate/tensorflow.cc', dependencies: tool_io_dep)
graph_commands_dep = declare_dependency(link_with: graph_commands, dependencies: tool_io_dep)

xjit_command = executable('xjit', 'main.cc', 'commands/call_module/call_file.cc', 'commands/call_module/check.cc',
                          'commands/call_module/check_report.cc', 'commands/call_module/inspect.cc',
                          'commands/call_module/selection.cc', dependencies: [graph_commands_dep, cli11, flatbuffers],
                          install: true)
