"""RAW OUT: every file as a row of one Parquet file, with telemetry left encoded. Prints the number of rows."""

import sys

import duckdb

# Stating the columns spares DuckDB a first pass over the files, which would double its work.
TYPES = {
    "VARCHAR": "version test_id test_type test_name_long test_name_short test_documentation message "
    "dut_type dut_version tg_type tg_version",
    "TIMESTAMP": "start_time end_time",
    "DOUBLE": "duration",
    "BOOLEAN": "passed",
    "VARCHAR[]": "tags telemetry",
    "JSON": "hosts result",
}

if __name__ == "__main__":
    raw, out = sys.argv[1:]
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    columns = {name: kind for kind, names in TYPES.items() for name in names.split()}
    query = f"COPY (FROM read_json($files, columns = {columns}, filename = true)) TO $target (FORMAT parquet)"
    paths = {"files": f"{raw}/**/*.info.json.gz", "target": f"{out}/results.parquet"}
    print(connection.execute(query, paths).fetchall()[0][0])
