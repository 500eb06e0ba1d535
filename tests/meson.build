# Debian 12 has Catch2 2, which is one header; conda-forge has Catch2 3, which is a library.
catch2 = dependency('catch2', required: wanted['tests'], include_type: 'system')
if not catch2.found()
  subdir_done()
endif
json = dependency('nlohmann_json', required: wanted['tests'], include_type: 'system', disabler: true)
eigen = dependency('eigen3', required: wanted['tests'], include_type: 'system', disabler: true)
dlpack = cpp.has_header('dlpack/dlpack.h', required: wanted['tests']) ? declare_dependency() : disabler()
flatbuffers = dependency('flatbuffers', required: false, include_type: 'system',
                         disabler: true).partial_dependency(compile_args: true, includes: true)
python = find_program('python3', required: wanted['tests'], disabler: true)
skip = find_program('support/skip')

test_base = declare_dependency(
  include_directories: '.',
  compile_args: ['-DXJIT_SHARED_DATA="@0@"'.format(shared_data)],
  dependencies: [xjit_dep, threads, catch2],
)
# Optimizing a test takes far longer than it saves in running it.
unoptimized = ['optimization=0']
test_main = static_library('test_main', 'support/main.cc', dependencies: [test_base, precompiled],
                           override_options: unoptimized)
test_dep = declare_dependency(link_with: test_main, dependencies: test_base)

allocation_counter = files('support/allocations.cc')

# Each folder adds its test programs here. A name maps to `sources` or `objects`, `dependencies`, and `suites`, which
# are its component's name and perhaps `threads`, for ThreadSanitizer. With `conformance`, the program's cases that are
# tagged [conformance] are a test of their own, which reads the shared data and is skipped without it.
programs = {}

subdir('core')
subdir('gather')
subdir('lookup')
subdir('graph')
subdir('launch')
subdir('call_module')
subdir('interop')
subdir('tools')

foreach name, program : programs
  binary = executable(name + '_test', program.get('sources', []), objects: program.get('objects', []),
                      dependencies: [test_dep, precompiled, program.get('dependencies', [])],
                      override_options: unoptimized)
  test(name, binary, args: '~[conformance]', suite: program['suites'], timeout: 600)
  if program.get('conformance', false)
    test(name + '_conformance', fs.is_dir(shared_data) ? binary : skip, suite: program['suites'][0], timeout: 600,
         args: fs.is_dir(shared_data) ? '[conformance]' : 'no shared data at ' + shared_data)
  endif
  # A test for each, so that one that this processor lacks is reported as skipped.
  foreach isa : program.get('instruction_sets', [])
    test(name + '_' + isa, binary, args: fs.is_dir(shared_data) ? '~[large]' : '~[large]~[conformance]',
         env: {'XJIT_TEST_ISA': isa}, suite: program['suites'], timeout: 600)
  endforeach
endforeach

subdir('fuzz')
subdir('headers')
subdir('docs')
