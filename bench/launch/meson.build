launch_bench_sources = files('launch_bench.cc', 'store_bench.cc')
