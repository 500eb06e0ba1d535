# These hold for every device, so they are compiled once and linked with each list of runners.
lookup_suite = static_library('lookup_suite', 'cases_test.cc', 'random_test.cc', dependencies: [test_base, precompiled],
                              override_options: unoptimized).extract_all_objects(recursive: false)

programs += {
  'lookup': {'sources': files('host_runners.cc', 'plan_test.cc', 'quantize_test.cc', 'threads_test.cc') + allocation_counter,
             'objects': lookup_suite, 'suites': ['lookup', 'threads']},
}

if have_cuda
  lookup_device_test = executable('lookup_cuda_test', 'cuda_test.cu', dependencies: test_dep, objects: lookup_suite)
  test('lookup_cuda', find_program('../gather/run_on_gpu'), suite: 'gpu', timeout: 1800,
       args: [has_gpu, lookup_device_test])
endif
