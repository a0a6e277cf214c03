"""The readers of benchmark tools' own files. `known_formats` lists them."""
