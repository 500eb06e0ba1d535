bench_eigen = dependency('eigen3', required: wanted['benchmarks'], include_type: 'system', disabler: true)
python = dependency('python3', method: 'pkg-config', required: false, include_type: 'system', disabler: true)

executable('gather_bench', 'gather_bench.cc', dependencies: [xjit_dep, precompiled, google_benchmark])
shared_module('gather_cpu', 'cpu_module.cc', dependencies: [xjit_dep, precompiled, bench_eigen, python, threads], name_prefix: '')
if have_cuda
  shared_module('gather_cuda', 'cuda_module.cu', dependencies: xjit_dep, name_prefix: '')
endif
