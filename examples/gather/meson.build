first_program = executable('first_program', 'first_program.cc', dependencies: xjit_dep)
test('readme_program', find_program('check_readme'),
     args: [files('../../README.md', 'first_program.cc'), first_program])

foreach name : ['embedding', 'custom_device']
  test('example_' + name, executable(name, name + '.cc', dependencies: xjit_dep))
endforeach

embed_text = executable('embed_text', 'embed_text.cc', dependencies: example_dep)
test('example_embed_text', embed_text, timeout: 120)

if have_cuda
  executable('first_cuda_program', 'first_program.cu', dependencies: xjit_dep)
endif
