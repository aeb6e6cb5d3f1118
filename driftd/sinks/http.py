"""Post JSON to an address that is itself a secret, and sort the answer into done, later and never."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, LocationParseError, NewConnectionError, SSLError

from driftd.config.alerts import Destination
from driftd.config.schema import is_loopback
from driftd.config.tls import Tls
from driftd.errors import InputError
from driftd.sinks import Busy, Refused, Sink
from driftd.sinks.notice import Notice

TIMEOUT_SECONDS = 10
PASSING = (408, 425, 429)
MENDABLE = (*PASSING, 401, 403, 404, 407)  # an expired key or a gateway in mid-deploy must not cost an alert


class Endpoint:
    def __init__(self, destination: Destination, path: str = "", retried: Collection[int] = MENDABLE) -> None:
        """`retried` are the statuses from 400 to 499 that are worth another try."""
        assert destination.url
        try:
            url = urllib3.util.parse_url(destination.url.get_secret_value())
        except LocationParseError:
            raise InputError(f"alerts: the address of {destination.name} has a bad host or port") from None
        if path:
            url = url._replace(path=(url.path or "").removesuffix("/").removesuffix(path) + path)
        self._url = url._replace(auth=None).url
        self._retried = retried
        own = {"Content-Type": "application/json", "User-Agent": "driftd", **_login(url.auth, "basic_auth")}
        self._headers = urllib3.HTTPHeaderDict(own)  # so that a config's header replaces ours in any letter case
        self._headers.update({name: value.get_secret_value() for name, value in destination.alert.headers.items()})
        self._pool = _pool(url, destination.alert.tls or Tls())

    def post(self, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        try:
            # Neither the answer's body nor a redirect is wanted, and either could go on for ever.
            answer = self._pool.request(
                "POST",
                self._url,
                body=body,
                headers={**self._headers, **(headers or {})},
                timeout=TIMEOUT_SECONDS,
                retries=False,
                redirect=False,
                preload_content=False,
            )
        except HTTPError as error:
            raise OSError(_cause(error)) from None
        answer.close()
        reason = f"it answered with status {answer.status}"
        if 400 <= answer.status < 500 and answer.status not in self._retried:
            raise Refused(reason)
        if answer.status >= 300:
            with suppress(InvalidHeader, ValueError, OverflowError):
                raise Busy(reason, urllib3.Retry().parse_retry_after(answer.headers.get("Retry-After", "")))
            raise OSError(reason)


class WebhookSink(Sink):
    def __init__(self, destination: Destination) -> None:
        self._endpoint = Endpoint(destination)

    def send(self, notice: Notice) -> None:
        self._endpoint.post(notice.report.to_json(), {"Idempotency-Key": notice.report.id})


def _pool(url: urllib3.util.Url, tls: Tls) -> urllib3.PoolManager:
    host, proxy = (url.host or "").strip("[]"), getproxies().get(url.scheme or "")
    trust = tls.pool_options()
    if not proxy or is_loopback(host) or proxy_bypass(host):
        return urllib3.PoolManager(**trust)
    via = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    return urllib3.ProxyManager(
        via._replace(auth=None).url, proxy_headers=_login(via.auth, "proxy_basic_auth"), **trust
    )


def _login(auth: str | None, kind: str) -> dict[str, str]:
    """urllib3 encodes it as Latin-1, so that is what keeps the address's own bytes."""
    return urllib3.make_headers(**{kind: unquote(auth, "latin-1")}) if auth else {}  # type: ignore[arg-type]


def _cause(error: HTTPError) -> str:
    """The library's own messages may quote the address."""
    if isinstance(error, NewConnectionError):
        return f"no connection: {getattr(error.__cause__, 'strerror', None)}"
    if isinstance(error, SSLError):
        return f"TLS failed: {error}"
    return f"no answer ({type(error).__name__})"
