"""What the detector costs: beside its `peers`, and through each of its `interfaces`."""
