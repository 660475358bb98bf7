"""One model for each sensor: filters, viewpoint, range image and noise."""
