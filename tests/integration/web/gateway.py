"""A client for the SQL Gateway's REST API."""

import time

from servers import TIMEOUT_SECONDS

from web.client import WebClient


class ServerClient(WebClient):
    """Sends requests to one HTTP port of a `served.Server`."""

    def __init__(self, server, protocol):
        self.job, self.port, self.headers = server.job, server.ports[protocol], {}
        self.url = f"http://127.0.0.1:{self.port}/"

    def call(self, method, path, body=None):
        response = self.send_request(path, method, body)
        assert response.status // 100 == 2, response.text
        return response.json()


class GatewaySession:
    """`prefix` is "/sql" on the web port."""

    def __init__(self, client, properties=None, prefix=""):
        self.client, self.prefix = client, prefix
        handle = client.call("POST", f"{prefix}/v4/sessions", {"properties": properties})["sessionHandle"]
        self.path = f"{prefix}/v4/sessions/{handle}"

    def submit(self, statement, **members):
        """Return the path of the new operation."""
        response = self.client.call("POST", f"{self.path}/statements", {"statement": statement} | members)
        return f"{self.path}/operations/{response['operationHandle']}"

    def fetch_pages(self, operation, row_format="JSON"):
        """Yield each response, up to the last page or an error."""
        path = f"{operation}/result/0?rowFormat={row_format}"
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            assert time.monotonic() < deadline, "the result did not end"
            response = self.client.send_request(path)
            if response.json().get("resultType") != "NOT_READY":
                yield response
            if "nextResultUri" not in response.json():
                return
            path = self.prefix + response.json()["nextResultUri"]

    def fetch_rows(self, operation, row_format="JSON"):
        """Yield the fields of each row."""
        for page in self.fetch_pages(operation, row_format):
            assert page.status == 200, page.text
            yield from (row["fields"] for row in page.json()["results"]["data"])

    def execute(self, statement, row_format="JSON", **members):
        return list(self.fetch_rows(self.submit(statement, **members), row_format))

    def query_error(self, statement, **members):
        *_, last_page = self.fetch_pages(self.submit(statement, **members))
        return last_page.get_error(400)

    def get_status(self, operation):
        return self.client.get(f"{operation}/status")["status"]
