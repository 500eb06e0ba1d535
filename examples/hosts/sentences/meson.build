executable('sentences_example', 'main.cc', dependencies: example_dep)
