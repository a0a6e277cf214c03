"""To and from the Parquet lake of FD.io CSIT."""
