"""A server on the Python SDK that is its own authorisation server, over TLS. Usage: guarded.py PORT CERT KEY."""

import secrets
import sys
import time

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, AuthorizationParams, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.fastmcp import FastMCP
from mcp.shared.auth import OAuthClientInformationFull as Client
from mcp.shared.auth import OAuthToken


class Provider:
    """Approves every sign-in at once. The SDK checks the client, its scopes and PKCE."""

    def __init__(self) -> None:
        self.clients: dict[str | None, Client] = {}
        self.codes: dict[str, AuthorizationCode] = {}
        self.tokens: dict[str, AccessToken] = {}

    async def register_client(self, client_info: Client) -> None:
        self.clients[client_info.client_id] = client_info

    async def get_client(self, client_id: str) -> Client | None:
        return self.clients.get(client_id)

    async def authorize(self, client: Client, params: AuthorizationParams) -> str:
        code = secrets.token_hex()
        asked = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, client_id=str(client.client_id), scopes=params.scopes or [], expires_at=time.time() + 600, **asked
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client: Client, authorization_code: str) -> AuthorizationCode | None:
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client: Client, authorization_code: AuthorizationCode) -> OAuthToken:
        code, token = self.codes.pop(authorization_code.code), secrets.token_hex()
        self.tokens[token] = AccessToken(token=token, client_id=code.client_id, scopes=code.scopes, resource=code.resource)
        return OAuthToken(access_token=token, scope=" ".join(code.scopes))

    async def load_access_token(self, token: str) -> AccessToken | None:
        return self.tokens.get(token)


port, cert, key = sys.argv[1:]
origin = f"https://127.0.0.1:{port}"
server = FastMCP(
    "guarded",
    log_level="WARNING",
    auth_server_provider=Provider(),
    auth=AuthSettings(
        issuer_url=origin,
        resource_server_url=origin + "/mcp",
        required_scopes=["notes", "lamps"],
        client_registration_options=ClientRegistrationOptions(enabled=True),
    ),
)


@server.tool()
def scopes() -> str:
    """Names the scopes of the caller's token."""
    return "granted " + " ".join(get_access_token().scopes)


uvicorn.run(server.streamable_http_app(), host="127.0.0.1", port=int(port), ssl_certfile=cert, ssl_keyfile=key, log_level="warning")
