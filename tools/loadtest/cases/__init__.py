"""The cases of the `features` benchmark. Each module has a list called CASES."""
