# The headers that users include, and what each needs beyond Abseil.
public_headers = {
  'call_module.h': [],
  'dedup.h': [],
  'disk_store.h': [],
  'cluster.h': [],
  'encapsulate.h': [],
  'gather.h': [],
  'launch.h': [],
  'lookup.h': [],
  'version.h': [],
  'interop/dlpack.h': [dlpack],
  'interop/eigen.h': [eigen],
  'interop/jax_export.h': [flatbuffers],
  'interop/onnx_dedup.h': [],
  'interop/onnx_external_data.h': [],
  'interop/tensorflow_calls.h': [],
  'interop/tensorflow_dedup.h': [],
  'interop/tensorflow_encapsulate.h': [],
}

# They compile without exceptions or RTTI, together and each alone. A definition that is not inline fails to link.
alone = []
dependencies = [xjit_dep]
includes = ''
foreach header : public_headers.keys()
  if not is_disabler(declare_dependency(dependencies: public_headers[header]))
    include = '#include <xjit/@0@>\n'.format(header)
    alone += configure_file(input: 'alone.cc.in', output: header.underscorify() + '.cc',
                            configuration: {'INCLUDES': include})
    dependencies += public_headers[header]
    includes += include
  endif
endforeach
together = configure_file(input: 'together.cc.in', output: 'together.cc', configuration: {'INCLUDES': includes})

# The quick build leaves the headers that stand alone to the optimized one.
test('headers', executable('headers_test', together, get_option('precompile') ? [] : alone, dependencies: dependencies,
                           override_options: unoptimized + ['cpp_eh=none', 'cpp_rtti=false', 'unity=off']),
     suite: 'headers')
