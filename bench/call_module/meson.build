executable('call_module_bench', 'call_module_bench.cc', dependencies: [xjit_dep, precompiled, google_benchmark, threads])
