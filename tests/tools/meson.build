if is_disabler(xjit_command)
  subdir_done()
endif

programs += {'dedup_command': {'sources': files('dedup_command_test.cc', 'dedup_conformance_test.cc'),
                               'dependencies': graph_commands_dep, 'suites': ['tools'], 'conformance': true}}

foreach name : ['external_data', 'graph_commands', 'input', 'module_commands', 'output', 'usage']
  test(name, python, args: [files(name + '_test.py'), xjit_command], suite: 'tools', timeout: 300)
endforeach

if fs.is_dir(shared_data)
  test('module_commands_conformance', python, suite: 'tools', timeout: 300,
       args: [files('module_conformance_test.py'), xjit_command, shared_data / 'module' / 'data'])
else
  test('module_commands_conformance', skip, suite: 'tools', args: 'no shared data at ' + shared_data)
endif
