# pip keeps PyTorch's headers in its package, and conda in the prefix. The prefix is searched last: it holds an Abseil.
torch_includes = fs.is_dir(packages / 'torch/include/torch') ? packages / 'torch/include' : prefix / 'include'
host_flags = {
  # The stable ABI of 2.10: one binary loads in that release and in every later one.
  'torch': ['-DTORCH_TARGET_VERSION=0x020a000000000000', '-fvisibility=hidden', '-idirafter' + torch_includes],
  'jax': ['-idirafter' + packages / 'jaxlib/include'],
}
# Named only so that the loader looks there, and in what that library loads, for PyTorch's functions.
host_links = {'torch': ['-Wl,--push-state,--no-as-needed,@0@/torch/lib/libtorch.so,--pop-state'.format(packages)], 'jax': []}

foreach host, flags : host_flags
  nvcc_flags = []
  foreach flag : flags
    nvcc_flags += '-Xcompiler=' + flag
  endforeach
  shared_module(host + '_gather_cpu', host + '_cpu.cc', dependencies: xjit_dep, cpp_args: flags,
                link_args: host_links[host])
  if have_cuda
    shared_module(host + '_gather_cuda', host + '_cuda.cu', dependencies: xjit_dep, cuda_args: nvcc_flags,
                  link_args: host_links[host])
  endif
endforeach
