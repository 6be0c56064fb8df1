"""Enrollment, the baseline that is fitted from it, and the store of profiles."""

from typing import Literal

# What an enrollment does if the name is taken: refuse, add a session, or overwrite.
Mode = Literal["new", "add", "replace"]
