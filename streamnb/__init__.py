"""Online classifiers for mail that are sums of per-message statistics: they learn, unlearn and merge exactly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamnb.models.registry import MODEL_MODULES

if TYPE_CHECKING:
    from streamnb.engine.engine import Engine as Engine
    from streamnb.errors import BadInput as BadInput
    from streamnb.errors import StreamnbError as StreamnbError
    from streamnb.models.categorical import BinnedNB as BinnedNB
    from streamnb.models.categorical import CategoricalNB as CategoricalNB
    from streamnb.models.discriminant_analysis import GDA as GDA
    from streamnb.models.gaussian import GaussianNB as GaussianNB
    from streamnb.models.mail_filter.model import MailFilter as MailFilter
    from streamnb.models.naive_bayes import BernoulliNB as BernoulliNB
    from streamnb.models.naive_bayes import MultinomialNB as MultinomialNB
    from streamnb.state import load as load

# Importing numba would make `streamnb --help` ten times slower.
_LAZY_IMPORTS = {
    "BadInput": "streamnb.errors",
    "Engine": "streamnb.engine.engine",
    "StreamnbError": "streamnb.errors",
    "load": "streamnb.state",
    **MODEL_MODULES,
}
__all__ = sorted(_LAZY_IMPORTS)


def __getattr__(name: str) -> Any:
    if name not in _LAZY_IMPORTS:
        raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
    return getattr(import_module(_LAZY_IMPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
