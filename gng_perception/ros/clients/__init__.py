"""Programs that talk to running nodes: the demo, and `gng teach`."""
