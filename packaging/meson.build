# What `meson install` leaves for pkg-config and CMake to find.
import('pkgconfig').generate(
  name: 'xjit',
  description: 'Header-only components for ML runtimes',
  requires: abseil_modules,
  install_dir: get_option('datadir') / 'pkgconfig',
)

# A relative path to the headers lets the installed tree be moved.
cmake_dir = get_option('datadir') / 'cmake' / 'xjit'
prefix = '.'
foreach folder : cmake_dir.split('/')
  prefix = prefix / '..'
endforeach
if fs.is_absolute(cmake_dir)
  prefix = get_option('prefix')
endif
foreach name : ['xjitConfig.cmake', 'xjitConfigVersion.cmake']
  configure_file(input: 'cmake' / name + '.in', output: name, format: 'cmake@', install_dir: cmake_dir, install_tag: 'devel',
                 configuration: {'VERSION': meson.project_version(), 'INCLUDE_DIR': prefix / get_option('includedir')})
endforeach
