"""One reader for each file type. `meshes.read_mesh` chooses among them."""
