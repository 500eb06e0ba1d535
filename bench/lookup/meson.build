shared_module('lookup_cpu', 'cpu_module.cc', dependencies: [xjit_dep, precompiled, python, threads], name_prefix: '')
if have_cuda
  shared_module('lookup_cuda', 'cuda_module.cu', dependencies: xjit_dep, name_prefix: '')
endif
