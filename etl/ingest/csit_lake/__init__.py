"""To and from the Parquet lake of FD.io CSIT.

An import (`importing`) reads CSIT's flat rows (`reading`), turns them back into the JSON they were made from
(`documents`), and stores them like raw files (`loading`). An export (`exporting`) flattens stored results
(`flattening`) and writes them (`writing`). `layout` and `columns` describe CSIT's lake for both.
"""
