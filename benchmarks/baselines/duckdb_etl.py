"""RAW OUT: every file as a row of one Parquet file, with telemetry left encoded. Prints the number of rows."""

import sys

import duckdb

if __name__ == "__main__":
    raw, out = sys.argv[1:]
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    # The types of result have different fields, which a sample of the files would miss.
    query = "COPY (FROM read_json($files, union_by_name = true, filename = true)) TO $target (FORMAT parquet)"
    paths = {"files": f"{raw}/**/*.info.json.gz", "target": f"{out}/results.parquet"}
    print(connection.execute(query, paths).fetchall()[0][0])
