"""FILE PORT: a Dash app with nothing but Plotly's icicle. FILE has its trace as JSON, ready to send."""

import json
import sys
from pathlib import Path

from dash import Dash, dcc

if __name__ == "__main__":
    trace = json.loads(Path(sys.argv[1]).read_text()) | {"type": "icicle", "tiling": {"orientation": "v"}}
    app = Dash()
    app.layout = dcc.Graph(figure={"data": [trace]}, style={"height": 700})
    app.run(host="127.0.0.1", port=int(sys.argv[2]))
