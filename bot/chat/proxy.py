"""Which proxy leads to a platform. Left alone, Slack's SDK would ignore NO_PROXY, and discord.py all three."""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def proxy_for(url: str) -> str | None:
    """HTTPS_PROXY or HTTP_PROXY, by the address's scheme. Where only one is set, it serves both."""
    parts, proxies = urlsplit(url), getproxies()
    preferred = "https" if parts.scheme in ("https", "wss") else "http"
    proxy = proxies.get(preferred) or proxies.get("https") or proxies.get("http")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
