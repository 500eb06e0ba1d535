first_program = executable('first_program', 'first_program.cc', dependencies: example_dep)
test('readme_program', find_program('check_readme'), suite: 'examples',
     args: [files('../../README.md', 'first_program.cc'), first_program])

foreach name : ['custom_device', 'embed_text', 'embedding']
  test(name, executable(name, name + '.cc', dependencies: example_dep), suite: 'examples', timeout: 120)
endforeach

if have_cuda
  executable('first_cuda_program', 'first_program.cu', dependencies: xjit_dep)
endif
