"""What the adapters share about the providers' SDKs and APIs. It imports no SDK."""

from ._clients import bulk_in_extra_body
from ._dialect import Dialect
from ._failures import provider_error
from ._governed.api import SdkApi
from ._governed.client import govern_client
from ._list_prices import listed_price
from ._model import SdkModel
from ._pools import use_own_connections
from ._replies import billed_output, finish_reason
from ._settings import Settings, blocks_in
from ._versions import require_governable

__all__ = [
    "Dialect",
    "SdkApi",
    "SdkModel",
    "Settings",
    "billed_output",
    "blocks_in",
    "bulk_in_extra_body",
    "finish_reason",
    "govern_client",
    "listed_price",
    "provider_error",
    "require_governable",
    "use_own_connections",
]
