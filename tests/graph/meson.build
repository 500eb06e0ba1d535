programs += {'graph': {
  'sources': files('cluster_property_test.cc', 'cluster_test.cc',
                   'dedup_order_test.cc', 'dedup_property_test.cc', 'dedup_regions_test.cc', 'dedup_test.cc',
                   'encapsulate_property_test.cc', 'encapsulate_test.cc', 'misuse_test.cc'),
  'suites': ['graph'],
}}
