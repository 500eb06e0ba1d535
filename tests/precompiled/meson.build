# Half the time of an unoptimized build goes to parsing other libraries' headers. Meson's own support would precompile
# them again for each target. The compiler must find them unasked, as it does in the pixi environment.
assert(cpp.get_id() == 'clang' and get_option('optimization') == '0', 'precompile needs clang and optimization=0')

# clang wants the same language options in the precompiled header and in its users.
shared_flags = ['-fPIC', '-pthread']
flags = ['-std=c++20', '-DNDEBUG', '-D_FILE_OFFSET_BITS=64', '-DPROTOBUF_USE_DLLS', get_option('cpp_args')]
if get_option('b_sanitize') != 'none'
  flags += '-fsanitize=' + get_option('b_sanitize')
endif

header = custom_target('precompiled', input: 'libraries.h', output: 'libraries.pch', depfile: 'libraries.d',
                       command: [cpp.cmd_array(), shared_flags, flags, '-fpch-instantiate-templates', '-MD', '-MF',
                                 '@DEPFILE@', '-c', '-xc++-header', '@INPUT@', '-o', '@OUTPUT@'])
precompiled = declare_dependency(sources: header, compile_args: shared_flags + ['-include-pch', header.full_path()])
