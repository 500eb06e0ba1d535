foreach name : ['accumulate', 'background']
  test(name, executable(name, name + '.cc', dependencies: example_dep), suite: 'examples')
endforeach
test('restart', executable('restart', 'restart.cc', dependencies: example_dep), suite: 'examples',
     args: meson.current_build_dir() / 'restart_store')
