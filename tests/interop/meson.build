programs += {'tensors': {'sources': files('dlpack_test.cc', 'eigen_test.cc'), 'dependencies': [dlpack, eigen],
                         'suites': ['tensors']}}

if not is_disabler(xjit_command)
  programs += {
    'onnx': {
      'sources': files('einsum_test.cc', 'onnx/dedup_test.cc', 'onnx/effects_test.cc', 'onnx/external_data_test.cc',
                       'onnx/runtime_hazards_test.cc', 'onnx/subgraphs_test.cc'),
      'dependencies': graph_commands_dep,
      'suites': ['onnx'],
    },
    'tensorflow': {
      'sources': files('tensorflow/auto_cluster_test.cc',
                       'tensorflow/dedup_names_test.cc', 'tensorflow/dedup_runtime_test.cc', 'tensorflow/dedup_test.cc',
                       'tensorflow/encapsulate_test.cc', 'tensorflow/placement_conformance_test.cc'),
      'dependencies': graph_commands_dep,
      'suites': ['tensorflow'],
      'conformance': true,
    },
  }
endif
