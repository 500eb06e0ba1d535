foreach name : ['first_lookup', 'features']
  test(name, executable(name, name + '.cc', dependencies: example_dep), suite: 'examples')
endforeach

if have_cuda
  executable('first_cuda_lookup', 'first_lookup.cu', dependencies: xjit_dep)
endif
