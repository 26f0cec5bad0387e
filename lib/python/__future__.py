"""Every feature is always on."""

absolute_import = annotations = division = generator_stop = print_function = unicode_literals = with_statement = None
