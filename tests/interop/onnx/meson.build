programs += {'onnx_dedup': {'sources': files('effects_test.cc', 'runtime_hazards_test.cc', 'subgraphs_test.cc'),
                            'dependencies': [schema_dep]}}
