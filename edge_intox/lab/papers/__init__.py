"""The systems of Bone et al. 2011 and of Wang, Wu and Li 2019. Start at `reproduce`."""
