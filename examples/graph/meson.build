foreach name : ['cluster', 'dedup', 'encapsulate']
  test(name, executable(name, name + '.cc', dependencies: example_dep), suite: 'examples')
endforeach
