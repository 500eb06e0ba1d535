example_eigen = dependency('eigen3', required: wanted['examples'], include_type: 'system', disabler: true)
test('example_runtime', executable('runtime', 'main.cc', dependencies: [example_dep, example_eigen]),
     suite: ['examples', 'threads'], timeout: 120)
