example_dep = declare_dependency(
  include_directories: '.',
  compile_args: '-DXJIT_DEFAULT_TEXT="@0@"'.format(meson.project_source_root() / 'LICENSE'),
  dependencies: [xjit_dep, threads, precompiled, dependency('absl_str_format', include_type: 'system')],
)

subdir('gather')
subdir('lookup')
subdir('graph')
subdir('launch')
subdir('fleet')
subdir('runtime')
subdir('call_module')
if get_option('host_python') != ''
  subdir('hosts')
endif
