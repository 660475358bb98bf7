"""One reader for each file type. `read_cloud` and `read_mesh` choose among them."""
