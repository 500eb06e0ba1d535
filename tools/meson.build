protoc = find_program('protoc', required: false, disabler: true)
protobuf = dependency('protobuf', required: false, include_type: 'system', disabler: true)
cli11 = dependency('CLI11', required: false, include_type: 'system', disabler: true)
tool_json = dependency('nlohmann_json', required: false, include_type: 'system', disabler: true)
flatbuffers = dependency('flatbuffers', required: false, include_type: 'system',
                         disabler: true).partial_dependency(compile_args: true, includes: true)

missing = ''
foreach name, found : {
  'protoc (protobuf-compiler in Debian, libprotobuf in conda-forge)': protoc.found(),
  'protobuf (libprotobuf-dev in Debian, libprotobuf in conda-forge)': protobuf.found(),
  'CLI11 (libcli11-dev in Debian, cli11 in conda-forge)': cli11.found(),
  'nlohmann-json (nlohmann-json3-dev in Debian, nlohmann_json in conda-forge)': tool_json.found(),
  'FlatBuffers (libflatbuffers-dev in Debian, flatbuffers in conda-forge)': flatbuffers.found(),
}
  missing += found ? '' : '\n  ' + name
endforeach
if missing != '' and wanted['tools'].enabled()
  error('the xjit command needs these, which pkg-config and PATH do not have:' + missing)
endif

destination = {}
if get_option('wheel')
  package = import('python').find_installation(pure: false).get_install_dir(subdir: 'xjit')
  install_data('../packaging/wheel/__main__.py', install_dir: package, install_tag: 'python-runtime')
  destination = {'install_dir': package, 'link_args': '-s'}
endif

subdir('schema')

tool_base = declare_dependency(include_directories: '.', dependencies: [xjit_dep, schema_dep, tool_json, precompiled])

# The parts are libraries, so that tests run this very code without compiling the adapters again.
tool_io = static_library('tool_io', 'io/external_files.cc', 'io/files.cc', 'io/model_file.cc', 'io/output.cc',
                         'io/protobuf_file.cc', 'io/saved_model_folder.cc', 'io/side_file.cc', 'io/staging.cc',
                         'io/text.cc', dependencies: tool_base)
tool_io_dep = declare_dependency(link_with: tool_io, dependencies: tool_base)

graph_commands = static_library('graph_commands', 'commands/dedup/dedup.cc', 'commands/dedup/onnx.cc',
                                'commands/dedup/report.cc', 'commands/dedup/tensorflow.cc',
                                'commands/encapsulate/drawing.cc', 'commands/encapsulate/encapsulate.cc',
                                'commands/encapsulate/report.cc', 'commands/encapsulate/tensorflow.cc',
                                dependencies: tool_io_dep)
graph_commands_dep = declare_dependency(link_with: graph_commands, dependencies: tool_io_dep)

xjit_command = executable('xjit', 'main.cc', 'commands/call_module/call_file.cc', 'commands/call_module/check.cc',
                          'commands/call_module/check_report.cc', 'commands/call_module/inspect.cc',
                          'commands/call_module/selection.cc', dependencies: [graph_commands_dep, cli11, flatbuffers],
                          install: true, kwargs: destination)
