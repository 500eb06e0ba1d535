project('xjit', 'cpp',
  version: run_command('python3', '-c',
    'import re; print(*re.findall("define XJIT_VERSION_[A-Z]+ ([0-9]+)", open("include/xjit/version.h").read()), sep=".")',
    check: true).stdout().strip(),
  license: 'Apache-2.0',
  meson_version: '>=1.1',
  # A target's files compile as one, which spares instantiating the same templates for each.
  default_options: ['cpp_std=c++20', 'warning_level=2', 'buildtype=custom', 'optimization=2', 'debug=false',
                    'b_ndebug=true', 'unity=on', 'unity_size=16'],
)

fs = import('fs')

assert(host_machine.system() != 'windows', 'xjit needs POSIX, and does not support Windows')

abseil_modules = ['absl_statusor', 'absl_flat_hash_map', 'absl_flat_hash_set', 'absl_inlined_vector']
abseil = []
foreach module : abseil_modules
  # The options are for an Abseil that is downloaded. Its files reuse private names, so they cannot compile as one.
  abseil += dependency(module, include_type: 'system', default_options: ['unity=off', 'warning_level=0', 'werror=false'],
                       not_found_message: 'xjit needs Abseil: libabsl-dev in Debian, libabseil in conda-forge')
endforeach
if abseil[0].type_name() == 'internal' and not meson.is_subproject() and meson.version().version_compare('<1.8')
  assert(get_option('unity') == 'off', 'before Meson 1.8, a downloaded Abseil needs -Dunity=off')
endif

xjit_dep = declare_dependency(include_directories: 'include', dependencies: abseil)
meson.override_dependency('xjit', xjit_dep)

install_subdir('include/xjit', install_dir: get_option('includedir'), install_tag: 'devel')
subdir('packaging')

# Everything below is for developing xjit. A part left on `auto` is built where its dependencies are found.
wanted = {}
foreach part : ['tests', 'benchmarks', 'tools', 'examples', 'cuda']
  wanted += {part: get_option(part).disable_auto_if(meson.is_subproject())}
endforeach

threads = dependency('threads')
shared_data = meson.current_source_dir() / get_option('shared_data')
cpp = meson.get_compiler('cpp')
add_project_arguments('-Wshadow', language: 'cpp')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'cpp')
endif

have_cuda = add_languages('cuda', required: wanted['cuda'], native: false)
if have_cuda
  # The oldest supported device, as code that the driver can also compile for any later one; and Hopper.
  add_project_arguments('-std=c++20', '-gencode=arch=compute_75,code=compute_75', '-gencode=arch=compute_90,code=sm_90',
                        language: 'cuda')
endif

precompiled = declare_dependency()
if get_option('precompile')
  subdir('tests/precompiled')
endif

xjit_command = disabler()  # Set by tools/ where the command is built.
foreach part, folder : {'tools': 'tools', 'examples': 'examples', 'benchmarks': 'bench', 'tests': 'tests'}
  if wanted[part].allowed()
    subdir(folder)
  endif
endforeach
