"""One module for each node, and the parts that only one node uses."""
