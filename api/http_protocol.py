"""Uvicorn's fast HTTP parser, mended in two places. Its other one, h11, would halve the rate of predict calls."""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MOST_HEADER_BYTES = 2**17


class HttpProtocol(HttpToolsProtocol):
    """Keeps the body of a request that offers an upgrade, and refuses headers without end.

    Java's client offers HTTP/2 by default. The parser stops after such a request's headers, so they are
    parsed again without the offer.
    """

    _header_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._header_bytes += len(data)
        try:
            while data:
                data = self._feed(data)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
            return
        if self._header_bytes > _MOST_HEADER_BYTES:
            self.send_400_response("The request's headers are too long.")

    def _feed(self, data: bytes) -> bytes:
        """What is left to parse."""
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            headers = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
            if len(headers) == len(self.headers):
                raise httptools.HttpParserError("CONNECT is not served.") from None
            line = b"%s %s HTTP/%s" % (
                self.parser.get_method(),
                self.url,
                self.parser.get_http_version().encode(),
            )
            self.parser = httptools.HttpRequestParser(self)
            return b"\r\n".join([line, *headers, b"", data[upgrade.args[0] :]])
        return b""

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
