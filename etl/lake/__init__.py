"""The lake: Hive-partitioned Parquet, one file for each run and table."""
