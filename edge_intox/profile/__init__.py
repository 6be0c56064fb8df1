"""Enrollment, the baseline that is fitted from it, and the store of profiles."""

from typing import Literal

# What an enrollment does if the name is taken: refuse, add a session, or overwrite.
Mode = Literal["new", "add", "replace"]
# How a driver agreed to be enrolled: by typing yes; by talking, once the notice had been printed
# or spoken; or to whoever ran the command.
ConsentMethod = Literal["typed", "printed", "spoken", "declared"]
# What `drivers sync` did with a profile. One is kept if it has audio, and the folder's has none.
Synced = Literal["added", "updated", "unchanged", "kept"]
