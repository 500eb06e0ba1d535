hiredis = dependency('hiredis', required: false, include_type: 'system')
valkey_server = find_program('valkey-server', required: false)
if hiredis.found() and valkey_server.found()
  test('fleet', executable('fleet', 'main.cc', dependencies: [example_dep, hiredis]), args: valkey_server.full_path(),
       suite: 'examples')
endif
