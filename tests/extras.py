"""Tests of an extra skip where it is missing, unless SAMESONG_EXTRAS says that it should be there."""

import os
from importlib.util import find_spec

import pytest


def needs(extra):
    promised = extra in os.environ.get("SAMESONG_EXTRAS", "").split(",")
    return pytest.mark.skipif(not promised and not find_spec(extra), reason=f"needs the {extra} extra")
