"""Who may call the API."""

import hashlib
import hmac
import ipaddress
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

KEY_VARIABLE = "PROTPAIR_API_KEY"
ADVICE = f"set {KEY_VARIABLE}, or say that it is behind a gateway that checks callers"


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _hashed(key: str) -> bytes:
    return hashlib.sha256(key.strip().encode()).digest()


@dataclass(frozen=True)
class Access:
    key_hash: bytes | None  # only the hash goes into Ray's stored state
    behind_gateway: bool

    @classmethod
    def from_environment(cls, behind_gateway: bool) -> "Access":
        key = os.environ.get(KEY_VARIABLE, "").strip()
        return cls(_hashed(key) if key else None, behind_gateway)

    @property
    def is_guarded(self) -> bool:
        return self.key_hash is not None or self.behind_gateway

    def refusal(
        self, headers: Mapping[str, str], scope: Mapping[str, Any]
    ) -> tuple[int, str] | None:
        """The status and the reason, if this request may not pass."""
        if self.key_hash is not None:
            offered = headers.get("x-api-key") or headers.get("authorization", "").partition(" ")[2]
            if not hmac.compare_digest(_hashed(offered), self.key_hash):
                return 401, "send the API key as `Authorization: Bearer KEY` or `X-API-Key: KEY`"
        # Checked for each request, because a Serve config sets the host where we cannot see it.
        elif not self.behind_gateway and not is_loopback((scope.get("server") or [""])[0]):
            return 403, f"this server answers only on loopback: {ADVICE}"
        return None
