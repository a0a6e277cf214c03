"""A table as a CSV file, for pages and the API."""

from itertools import chain

import flask

from etl.queries.output import Rows, csv_chunks


def send_csv(filename: str, rows: Rows) -> flask.Response:
    chunks = csv_chunks(rows)
    # The first part is read now, while an error can still set the status. A later one breaks the connection.
    response = flask.Response(chain([next(chunks)], chunks), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=filename)
    return response
