test('docs', python, args: files('check_docs.py'), suite: 'docs')
