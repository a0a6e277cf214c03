"""Downloads, for pages and the API."""

from io import BytesIO
from itertools import chain

import flask

from benchlake.dash_app.request import ReadyFile
from benchlake.etl.queries.output import Rows, csv_chunks


def send_download(filename: str, content: Rows | ReadyFile) -> flask.Response:
    """Send a ready file as it is, or a table as CSV."""
    if isinstance(content, ReadyFile):
        return flask.send_file(BytesIO(content.data), content.mimetype, as_attachment=True, download_name=filename)
    return send_csv(filename, content)


def send_csv(filename: str, rows: Rows) -> flask.Response:
    """Stream a table as a CSV attachment."""
    chunks = csv_chunks(rows)
    # The first part is read now, while an error can still set the status. A later one breaks the connection.
    response = flask.Response(chain([next(chunks)], chunks), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=filename)
    return response
