test('check_module', executable('check_module', 'check_module.cc', dependencies: example_dep), suite: 'examples')
