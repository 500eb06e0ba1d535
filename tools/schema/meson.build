schema_sources = []
schema_headers = []
foreach name : ['tensorflow_graph', 'tensorflow_saved_model', 'onnx_model']
  generated = custom_target(
    name,
    input: name + '.proto',
    output: [name + '.pb.cc', name + '.pb.h'],
    depend_files: 'tensorflow_graph.proto',
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--cpp_out=@OUTDIR@', '@INPUT@'],
  )
  schema_sources += generated
  schema_headers += generated[1]
endforeach

schema = static_library('schema', schema_sources, dependencies: [protobuf, precompiled],
                        override_options: ['warning_level=0', 'werror=false', 'unity=off'])
schema_dep = declare_dependency(link_with: schema, sources: schema_headers, dependencies: protobuf,
                                include_directories: include_directories('.', is_system: true))
