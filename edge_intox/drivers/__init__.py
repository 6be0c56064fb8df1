"""Enrollment, and the profiles that it leaves."""

from typing import Literal

# What an enrollment does if the name is taken: refuse, add a session, or overwrite.
Mode = Literal["new", "add", "replace"]
