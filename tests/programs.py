"""Programs that some tests need. Under CI=true, a missing one is a failure."""

import os
import shutil

import pytest


def program(name):
    if path := shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin"):
        return path
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"`{name}` is not installed")
