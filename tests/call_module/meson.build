sources = files('lifetime_test.cc', 'reader_test.cc', 'shapes_test.cc', 'validator_test.cc')
needs = []
if json.found() and flatbuffers.found()
  sources += files('conformance_test.cc')
  needs = [json, flatbuffers]
endif
programs += {'call_module': {'sources': sources, 'dependencies': needs, 'suites': ['call_module', 'threads'],
                             'conformance': needs.length() > 0}}
