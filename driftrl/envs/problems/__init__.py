"""The benchmark problems. Each module's docstring is its specification."""
