"""Makes one GET, and prints its answer as JSON. Runs on a node, which has Python and may have no curl."""

import http.client
import json
import ssl
import sys
import urllib.parse

BODY_LIMIT = 65536

url, seconds = urllib.parse.urlsplit(sys.argv[1]), float(sys.argv[2])
# http.client follows no redirect and knows no proxy. No credential is sent, so a self-signed certificate will do.
if url.scheme == "https":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    connection = http.client.HTTPSConnection(url.netloc, timeout=seconds, context=context)
else:
    connection = http.client.HTTPConnection(url.netloc, timeout=seconds)
try:
    connection.request("GET", url._replace(scheme="", netloc="").geturl() or "/")
    response = connection.getresponse()
    answer = {"status": response.status, "body": response.read(BODY_LIMIT).decode(errors="replace")}
except TimeoutError:
    answer = {"error": "no answer in time", "timedOut": True}
except (OSError, http.client.HTTPException) as error:
    answer = {"error": str(error)}
print(json.dumps(answer))
