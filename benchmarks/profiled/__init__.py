"""Real library code under real profilers, with a slowdown planted in one function.

The code is copied at run time from the installed Python, Go and npm. `programs` has the work that each copy does.
"""
