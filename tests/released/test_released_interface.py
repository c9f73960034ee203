"""Every name and key that the release's manual shows still works."""

import inspect
import json
from pkgutil import resolve_name

import pytest
from pinned import STORED

from mammostyle.config.request import Request
from mammostyle.settings import flatten

DOCUMENTED = json.loads(STORED.with_suffix(".json").read_text())


@pytest.mark.parametrize("name", DOCUMENTED["names"])
def test_a_name_takes_the_calls_that_it_took(name):
    found, parameters = resolve_name(name), DOCUMENTED["names"][name]
    # A constant, an exception or a protocol has no parameters of its own.
    if [each[0] for each in parameters] in ([], ["args", "kwargs"]):
        return
    signature = inspect.signature(found)
    signature.bind(**{key: None for key, _, required in parameters if required})
    signature.bind(**{key: None for key, _, _ in parameters})
    positional = [key for key, keyword_only, _ in parameters if not keyword_only]
    assert list(signature.bind_partial(*positional).arguments) == positional


@pytest.mark.parametrize("command", DOCUMENTED["keys"])
def test_a_command_has_the_keys_that_it_had(command):
    verb, *choices = command.split()
    keys = dict(flatten(Request.parse(verb, choices).config))
    assert set(DOCUMENTED["keys"][command]) - set(keys) == set()
