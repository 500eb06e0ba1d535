programs += {'tensorflow_dedup': {'sources': files('einsum_test.cc')}}
