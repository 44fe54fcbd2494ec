import inspect

import pytest
from msgspec import Struct, field

import streamnb
from streamnb.storage.formats import MODEL_PARAMETERS, check_stored_fields


class Renamed(Struct):
    learned_count: int
    waiting: int


class Reordered(Struct):
    waiting: int
    learned: int


class Mapped(Struct):
    learned_count: int = field(name="learned")
    pending_count: int = field(name="waiting")


@pytest.mark.parametrize("struct", [Renamed, Reordered])
def test_check_stored_fields_changed_layout_raises(struct):
    with pytest.raises(TypeError, match=f"{struct.__name__} must have the stored fields"):
        check_stored_fields(("learned", "waiting"))(struct)


def test_check_stored_fields_mapped_names_pass():
    assert check_stored_fields(("learned", "waiting"))(Mapped) is Mapped


@pytest.mark.parametrize("model_type", MODEL_PARAMETERS)
def test_model_parameters_match_constructor(model_type):
    model_class = getattr(streamnb, model_type)
    assert model_class.model_type == model_type
    assert sorted(inspect.signature(model_class).parameters) == sorted(MODEL_PARAMETERS[model_type])
