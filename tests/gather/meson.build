dlpack = cpp.has_header('dlpack/dlpack.h', required: wanted['tests']) ? declare_dependency() : disabler()

public_headers += {'xjit/gather.h': [], 'xjit/interop/eigen.h': [eigen], 'xjit/interop/dlpack.h': [dlpack]}

# The tests in suite/ hold for every device, so each is compiled once and linked with each file in runners/.
parts = {
  'common': ['suite/reference_runner.cc'],
  'suite': ['suite/cases_test.cc', 'suite/random_test.cc'],
  'conformance': ['suite/conformance_test.cc'],
  'cpu': ['runners/cpu_paths.cc'],
  'cuda_on_host': ['runners/cuda_on_host.cc'],
  'gradient_bits': ['gradient_bits_test.cc'],
}
optimized = ['cpu', 'cuda_on_host', 'gradient_bits']
part = {}
foreach name, sources : parts
  library = static_library('gather_' + name, sources, dependencies: [test_base, catch2, dlpack, json],
                           override_options: name in optimized ? ['optimization=2'] : unoptimized)
  part += {name: library.extract_all_objects(recursive: false)}
endforeach

foreach device : ['cpu', 'cuda_on_host']
  linked = [part['common'], part[device]]
  programs += {
    'gather_' + device: {'objects': linked + part['suite']},
    'gather_' + device + '_conformance': {'objects': linked + part['conformance'], 'suites': ['conformance']},
  }
endforeach

programs += {
  'gather_plan': {
    'sources': files('plan_test.cc', 'elements_test.cc', 'cuda_plan_test.cc', 'dlpack_test.cc', 'eigen_test.cc'),
    'dependencies': [eigen, dlpack],
  },
  'gather_threads': {
    'sources': [files('threads_test.cc', 'executor_test.cc', 'error_slot_test.cc'), allocation_counter],
    'dependencies': eigen,
    'suites': ['threads'],
  },
  'gather_gradient_bits': {'objects': part['gradient_bits']},
}

if have_cuda
  device_test = executable('gather_cuda_test', 'cuda_test.cu', 'cuda_halves_test.cu', 'runners/cuda_device.cu',
    dependencies: test_dep, objects: [part['common'], part['suite'], fs.is_dir(shared_data) ? part['conformance'] : []])
  test('gather_cuda', find_program('run_on_gpu'), args: [executable('has_gpu', 'has_gpu.cu'), device_test],
       suite: 'gpu', timeout: 1800)
endif
