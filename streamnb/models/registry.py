"""Creates models by name, and from stored documents. A model's module is imported on first use."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamnb.errors import BadInput, StreamnbError
from streamnb.storage.formats import FEATURE_HASHING_KEY, MODEL_PARAMETERS, MODEL_TYPE_KEY, ModelDocument

if TYPE_CHECKING:
    from streamnb.models.base import Model

MODEL_MODULES = {
    "MailFilter": "streamnb.models.mail_filter.model",
    "BernoulliNB": "streamnb.models.naive_bayes",
    "MultinomialNB": "streamnb.models.naive_bayes",
    "CategoricalNB": "streamnb.models.categorical",
    "BinnedNB": "streamnb.models.categorical",
    "GaussianNB": "streamnb.models.gaussian",
    "GDA": "streamnb.models.discriminant_analysis",
}
DEFAULT_MODEL = "filter"
MODELS: dict[str, tuple[str, dict[str, Any]]] = {  # from a model's name to its type and preset parameters
    "filter": ("MailFilter", {}),
    "bernoulli": ("BernoulliNB", {}),
    "multinomial": ("MultinomialNB", {}),
    "categorical": ("CategoricalNB", {}),
    "binned": ("BinnedNB", {}),
    "gaussian": ("GaussianNB", {}),
    "gda": ("GDA", {"covariance": "shared"}),
    "qda": ("GDA", {"covariance": "per_class"}),
}


def create_model(name: str | None, params: Mapping[str, Any]) -> Model:
    """An untrained model, by its name in MODELS."""
    model_type, preset = _get_model_entry(name or DEFAULT_MODEL)
    return _instantiate_model(model_type, {**preset, **params})


def deserialize_model(
    document: ModelDocument, source_name: str, name: str | None = None, params: Mapping[str, Any] | None = None
) -> Model:
    """The inverse of `Model.serialize_model`. A requested `name` and `params` must be compatible with the document."""
    config = document["settings"]
    model_type, preset = _get_model_entry(name) if name else (config[MODEL_TYPE_KEY], {})
    stored_params = {}
    if model_type == config[MODEL_TYPE_KEY]:
        stored_params = {key: config[key] for key in config if key not in (MODEL_TYPE_KEY, FEATURE_HASHING_KEY)}
    model = _instantiate_model(model_type, {**stored_params, **preset, **(params or {})})
    model.check_compatible(config, source_name)
    model.set_state(document["sums"])
    return model


def _get_model_entry(name: str) -> tuple[str, dict[str, Any]]:
    if name not in MODELS:
        raise BadInput(f"model must be one of {', '.join(MODELS)}, got {name!r}")
    return MODELS[name]


def _instantiate_model(model_type: str, params: Mapping[str, Any]) -> Model:
    if model_type not in MODEL_MODULES:
        raise StreamnbError(f"unknown model type {model_type!r}; upgrade streamnb")
    if unknown := [name for name in params if name not in MODEL_PARAMETERS[model_type]]:
        raise BadInput(
            f"{model_type} has no parameter {unknown[0]!r}; it has {', '.join(MODEL_PARAMETERS[model_type])}"
        )
    model: Model = getattr(import_module(MODEL_MODULES[model_type]), model_type)(**params)
    return model
