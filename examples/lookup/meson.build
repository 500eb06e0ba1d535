test('first_lookup', executable('first_lookup', 'first_lookup.cc', dependencies: example_dep), suite: 'examples')
