google_benchmark = dependency('benchmark', required: wanted['benchmarks'], include_type: 'system', disabler: true)

subdir('gather')
subdir('lookup')
subdir('launch')
executable('launch_bench', launch_bench_sources, dependencies: [xjit_dep, precompiled, threads, google_benchmark])
subdir('call_module')
