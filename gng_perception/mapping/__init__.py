"""The graph in tiles: covering, learning and clearing. Nothing else changes the map."""
