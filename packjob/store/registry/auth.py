"""Answer a registry's authentication challenge with the user's login."""

import base64
import functools
from urllib.request import parse_http_list, parse_keqv_list

import httpx

from packjob.errors import PackjobError
from packjob.store import web
from packjob.store.registry import logins
from packjob.store.registry.reference import Reference


class Authorizer:
    def __init__(self, reference: Reference, actions: str) -> None:
        self._actions = actions
        self._reference = reference
        self.headers: dict[str, str] = {}

    def answer(self, challenge: str) -> None:
        """Set the headers that satisfy a WWW-Authenticate challenge, as far as the login can."""
        scheme, _, rest = challenge.partition(" ")
        if scheme.lower() == "bearer":
            fields = parse_keqv_list([item for item in parse_http_list(rest) if "=" in item])
            self.headers = {"Authorization": f"Bearer {self._token(fields)}"}
        elif pair := self._password:
            secret = base64.b64encode(":".join(pair).encode()).decode()
            self.headers = {"Authorization": f"Basic {secret}"}

    def _token(self, challenge: dict[str, str]) -> str:
        registry, realm = self._reference.registry, challenge.get("realm", "")
        if not realm.startswith("https://") and not self._reference.is_loopback:
            raise PackjobError(
                f'{registry} asks for your login at "{realm}", without TLS, so it was not sent. '
                "Tell the registry's admin."
            )
        query = {
            "service": challenge.get("service", ""),
            "scope": f"repository:{self._reference.repository}:{self._actions}",
        }
        if refresh := self._login.get("identitytoken"):
            form = {"grant_type": "refresh_token", "refresh_token": refresh, "client_id": "packjob"}
            response = web.client().post(realm, data=query | form)
        else:
            url = httpx.URL(realm).copy_merge_params(query)
            response = web.client().get(url, auth=self._password or httpx.USE_CLIENT_DEFAULT)
        try:
            grant = response.raise_for_status().json()
            return str(grant.get("token") or grant["access_token"])
        except (ValueError, KeyError, AttributeError):
            raise PackjobError(
                f"{registry}: its token service gave no token. Check the registry's name."
            ) from None

    @property
    def _password(self) -> tuple[str, str] | None:
        user, password = self._login.get("username"), self._login.get("password")
        return (user, password) if user and password else None

    @functools.cached_property
    def _login(self) -> dict[str, str]:
        return logins.find(self._reference)
