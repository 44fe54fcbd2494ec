import doctest
import inspect

import pytest

import streamnb

PUBLIC_CLASSES = [name for name in streamnb.__all__ if inspect.isclass(getattr(streamnb, name))]


@pytest.mark.parametrize("name", PUBLIC_CLASSES)
def test_public_class_documents_every_parameter(name):
    public_class = getattr(streamnb, name)
    _, heading, section = inspect.cleandoc(public_class.__doc__).partition("Parameters\n----------\n")
    documented = {line.partition(" :")[0] for line in section.splitlines()}
    assert heading
    assert inspect.signature(public_class.__init__).parameters.keys() - {"self", "args", "kwargs"} <= documented


@pytest.mark.parametrize("name", PUBLIC_CLASSES)
def test_public_class_example_passes(name):
    example = doctest.DocTestParser().get_doctest(getattr(streamnb, name).__doc__, {}, name, None, None)
    failure_count, statement_count = doctest.DocTestRunner().run(example)
    assert failure_count == 0
    assert statement_count > 0
