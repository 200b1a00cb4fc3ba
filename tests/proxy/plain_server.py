"""An MCP server that starts at once. A call of `say` prints its `lines`, with ID filled in."""

import json
import sys

SCHEMA = {
    "type": "object",
    "properties": {"result": {"type": "array", "items": {"type": "integer"}}},
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "plain", "version": "1"},
    },
    "tools/list": {
        "tools": [{"name": "counts", "inputSchema": {"type": "object"}, "outputSchema": SCHEMA}]
    },
    "tools/call": {
        "content": [{"type": "text", "text": "3"}, {"type": "text", "text": "5"}],
        "structuredContent": {"result": [3, 5]},
    },
}

for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params") or {}
    if params.get("name") == "exit":
        sys.exit(7)
    elif params.get("name") == "say":
        for text in params["arguments"]["lines"]:
            print(text.replace("ID", json.dumps(request["id"])), flush=True)
    elif "id" in request:
        reply = {"jsonrpc": "2.0", "id": request["id"], "result": RESULTS[request["method"]]}
        print(json.dumps(reply), flush=True)
