# Debian 12 has Catch2 2, which is one header; conda-forge has Catch2 3, which is a library.
catch2 = dependency('catch2', required: wanted['tests'], include_type: 'system')
if not catch2.found()
  subdir_done()
endif
json = dependency('nlohmann_json', required: wanted['tests'], include_type: 'system', disabler: true)
eigen = dependency('eigen3', required: wanted['tests'], include_type: 'system', disabler: true)

test_base = declare_dependency(
  include_directories: '.',
  compile_args: ['-DXJIT_SHARED_DATA="@0@"'.format(shared_data)],
  dependencies: [xjit_dep, threads],
)
# Optimizing a test takes far longer than it saves in running it.
unoptimized = ['optimization=0']
test_main = static_library('test_main', 'support/main.cc', dependencies: [test_base, catch2],
                           override_options: unoptimized)
test_dep = declare_dependency(link_with: test_main, dependencies: [test_base, catch2])

allocation_counter = files('support/allocations.cc')

# Each folder adds to these three.
# `programs` maps a name to its `sources` or `objects`, `dependencies` and `suites`. The suite `threads`
# is what ThreadSanitizer runs; the suite `conformance` reads the shared data and is skipped without it.
programs = {}
# `public_headers` maps a header to the dependencies it has beyond Abseil.
public_headers = {}
# `fuzzers` maps a name to its `sources`, `dependencies` and `corpus`, a list of folders of starting inputs.
fuzzers = {}

subdir('core')
subdir('gather')
subdir('graph')
subdir('launch')
subdir('call_module')
if not is_disabler(xjit_command)
  subdir('interop/onnx')
  subdir('interop/tensorflow')
  subdir('tools')
endif

skip = find_program('support/skip')
foreach name, program : programs
  suites = program.get('suites', [])
  if 'conformance' in suites and not fs.is_dir(shared_data)
    test(name, skip, args: 'no shared data at ' + shared_data, suite: suites)
  else
    binary = executable(name + '_test', program.get('sources', []), objects: program.get('objects', []),
                        dependencies: [test_dep, program.get('dependencies', [])], override_options: unoptimized)
    test(name, binary, suite: suites, timeout: 600)
  endif
endforeach

foreach name, fuzzer : fuzzers
  needs = [test_base, fuzzer.get('dependencies', [])]
  if get_option('fuzz')
    binary = executable(name + '_fuzzer', fuzzer['sources'], dependencies: needs, link_args: '-fsanitize=fuzzer')
    test(name + '_fuzz', find_program('support/fuzz'), args: [binary, fuzzer.get('corpus', [])], suite: 'fuzz',
         timeout: 0)
  else
    # Never built, but it gives clang-tidy the file's flags.
    static_library(name + '_fuzzer', fuzzer['sources'], dependencies: needs, build_by_default: false)
  endif
endforeach

subdir('headers')
subdir('docs')
