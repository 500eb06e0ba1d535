protoc = find_program('protoc', required: wanted['tools'], disabler: true)
protobuf = dependency('protobuf', required: wanted['tools'], include_type: 'system', disabler: true)
cli11 = dependency('CLI11', required: wanted['tools'], include_type: 'system', disabler: true)
tool_json = dependency('nlohmann_json', required: wanted['tools'], include_type: 'system', disabler: true)

subdir('schema')

# Reading, writing and parsing files. Tests that need a real graph link this too.
tool_includes = include_directories('.')
tool_io = static_library('tool_io', 'files.cc', 'model_file.cc', 'output.cc', 'text.cc', 'io/external_files.cc',
                         'io/protobuf_file.cc', 'io/saved_model_folder.cc', 'io/side_file.cc', 'io/staging.cc',
                         dependencies: [xjit_dep, schema_dep])
tool_io_dep = declare_dependency(link_with: tool_io, include_directories: tool_includes,
                                 dependencies: [xjit_dep, schema_dep])

# Each subcommand's folder adds to these two.
tool_sources = files('main.cc')
tool_dependencies = [tool_io_dep, cli11, tool_json]

subdir('dedup')
subdir('encapsulate')
subdir('call_module')

xjit_command = executable('xjit', tool_sources, dependencies: tool_dependencies, install: true)
