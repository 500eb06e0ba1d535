test('launch_example', executable('launch_example', 'accumulate.cc', dependencies: [xjit_dep, threads]))
test('launch_background_example',
     executable('launch_background_example', 'background.cc', dependencies: [xjit_dep, threads]))
