# The tests in suite/ hold for every device, so they are compiled once and linked with each file in runners/.
suite = static_library('gather_suite', 'suite/cases_test.cc', 'suite/conformance_test.cc', 'suite/random_test.cc',
                       'suite/reference_runner.cc', dependencies: [test_base, precompiled, dlpack, json],
                       override_options: unoptimized).extract_all_objects(recursive: false)

# Unoptimized, the kernels would take longer to run than they take to optimize.
kernels = {}
foreach name, source : {'cpu': 'runners/cpu_paths.cc', 'cuda_on_host': 'runners/cuda_on_host.cc',
                        'gradient_bits': 'gradient_bits_test.cc'}
  library = static_library('gather_' + name, source, dependencies: [test_base, dlpack, json],
                           override_options: get_option('optimization') == '0' ? ['optimization=1'] : [])
  kernels += {name: library.extract_all_objects(recursive: false)}
endforeach

vector_sets = {'x86_64': ['avx2', 'avx512', 'avx512_vbmi'], 'aarch64': ['neon']}.get(host_machine.cpu_family(), [])

programs += {
  'gather_cpu': {'objects': [suite, kernels['cpu']], 'suites': ['gather'], 'conformance': true,
                 'instruction_sets': ['portable'] + vector_sets},
  'gather_cuda_on_host': {'objects': [suite, kernels['cuda_on_host']], 'suites': ['gather'], 'conformance': true},
  'gather_gradient_bits': {'objects': kernels['gradient_bits'], 'suites': ['gather']},
  'gather_plan': {'sources': files('cuda_plan_test.cc', 'elements_test.cc', 'plan_test.cc', 'strided_test.cc'),
                  'dependencies': [eigen, dlpack], 'suites': ['gather']},
  'gather_threads': {'sources': files('error_slot_test.cc', 'executor_test.cc', 'threads_test.cc') + allocation_counter,
                     'dependencies': eigen, 'suites': ['gather', 'threads']},
}

if have_cuda
  has_gpu = executable('has_gpu', 'has_gpu.cu')
  # Apart, since one sets macros before its includes.
  device_test = executable('gather_cuda_test', 'cuda_test.cu', 'cuda_halves_test.cu', 'runners/cuda_device.cu',
                           dependencies: test_dep, objects: suite, override_options: ['unity=off'])
  test('gather_cuda', find_program('run_on_gpu'), suite: 'gpu', timeout: 1800,
       args: [has_gpu, device_test, fs.is_dir(shared_data) ? '' : '~[conformance]'])
endif
