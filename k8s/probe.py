#!/usr/bin/env python3
"""`samesong-probe (live | ready)`: exits with 0 if the service in this container is so.

It reads the metrics port, because the kubelet's own gRPC probe cannot speak TLS.
"""

import os
import sys
from http.client import HTTPConnection, HTTPException


def fault(state: str) -> str | None:
    connection = HTTPConnection("127.0.0.1", int(os.environ["SAMESONG_METRICS_PORT"]), timeout=4)
    try:
        connection.request("GET", "/metrics")
        response = connection.getresponse()
        samples = response.read().splitlines()
    except (OSError, HTTPException) as error:
        return f"no answer: {error}"
    if response.status != 200:
        return f"the metrics port answered {response.status}"
    return "not ready" if state == "ready" and b"samesong_ready 1.0" not in samples else None


if __name__ == "__main__":
    sys.exit(fault(sys.argv[1]) if sys.argv[1:] in (["live"], ["ready"]) else __doc__)
