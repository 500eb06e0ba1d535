# The parts of Abseil that xjit uses, as one static library.
project('abseil-cpp', 'cpp', version: '20250814.1', license: 'Apache-2.0',
        default_options: ['cpp_std=c++20', 'warning_level=0', 'werror=false'])

list_sources = '''
import pathlib, re
for part in "base container crc debugging hash numeric profiling/internal status strings synchronization time".split():
    for path in sorted(pathlib.Path("absl", part).rglob("*.cc")):
        if not re.search("test|benchmark|fuzzer|matchers|print_hash_of|profile_builder", path.name):
            print(path.as_posix())
'''
sources = run_command(find_program('python3'), '-c', list_sources, check: true).stdout().split()
threads = dependency('threads')
# Its files reuse private names, so they cannot compile as one.
library = static_library('abseil', sources, dependencies: threads, pic: true, override_options: ['unity=off'])

abseil = declare_dependency(link_with: library, include_directories: '.', dependencies: threads)
foreach module : ['statusor', 'flat_hash_map', 'flat_hash_set', 'inlined_vector', 'str_format']
  meson.override_dependency('absl_' + module, abseil)
endforeach
