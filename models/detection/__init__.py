"""Finding steps in series: arrays in, segments out. docs/detection.md derives the methods.

Start at `judging.judge`, which runs a detector (`robust` or `mdl`) and measures the changes that it found. All series
lie end to end in one array, which `stretches.Stretches` delimits, so no code loops over series.
"""
