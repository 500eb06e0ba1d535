programs += {'core': {'sources': files('core_test.cc'), 'suites': ['core']}}
