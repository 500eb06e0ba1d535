format_1_entries = meson.current_source_dir() / 'format_1'
launch = {
  'sources': files('cache_test.cc', 'config_test.cc', 'defaults_test.cc', 'disk_store_test.cc', 'fork_test.cc',
                   'launcher_test.cc', 'store_test.cc') + allocation_counter,
  'dependencies': [declare_dependency(compile_args: '-DXJIT_FORMAT_1_FOLDER="@0@"'.format(format_1_entries))],
  'suites': ['launch'],
}
wrap_locks = ('-Wl,--wrap=pthread_mutex_lock,--wrap=pthread_rwlock_wrlock,--wrap=pthread_rwlock_trywrlock,' +
              '--wrap=pthread_rwlock_rdlock')
# libc++ locks inside its own library, where the linker cannot redirect the calls.
if cpp.has_link_argument(wrap_locks) and cpp.get_define('__GLIBCXX__', prefix: '#include <version>') != ''
  launch += {'sources': launch['sources'] + files('locks_test.cc'),
             'dependencies': launch['dependencies'] + [declare_dependency(link_args: wrap_locks)]}
endif

programs += {
  'launch': launch,
  'launch_threads': {'sources': files('interleaving_test.cc', 'nesting_test.cc', 'store_threads_test.cc',
                                      'stress_test.cc'),
                     'suites': ['launch', 'threads']},
}

# Only clang diagnoses these. The library is never built: it gives the test the file's flags.
if cpp.get_id() == 'clang'
  static_library('dangling', 'dangling.cc', dependencies: [test_base, precompiled], build_by_default: false,
                 override_options: ['unity=off'])
  test('launch_dangling', python, suite: 'launch',
       args: [files('../support/expect_diagnostics.py', 'dangling.cc'), meson.global_build_root()], timeout: 300)
endif
