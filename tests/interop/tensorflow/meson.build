programs += {'tensorflow_dedup': {'sources': files('dedup_names_test.cc', 'dedup_runtime_test.cc', 'einsum_test.cc'),
                                  'dependencies': [schema_dep]}}
