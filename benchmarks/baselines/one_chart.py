"""PORT: the least that Dash can serve, a chart of three points."""

import sys

from dash import Dash, dcc

if __name__ == "__main__":
    app = Dash()
    app.layout = dcc.Graph(figure={"data": [{"y": [1, 3, 2]}]})
    app.run(host="127.0.0.1", port=int(sys.argv[1]))
