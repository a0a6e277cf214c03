"""Splitting a source file into its functions, without compiling or preprocessing it."""
